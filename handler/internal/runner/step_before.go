package runner

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// runStepsBeforeInit runs the steps in the root module's directory, and notes what each has changed in the code. It
// adds the variables that they leave for the engine to config.
func (r *run) runStepsBeforeInit(ctx context.Context, dir string, config *engine.Config) error {
	steps := r.stepsOf(protocol.BeforeInit)
	if len(steps) == 0 {
		return nil
	}
	if err := os.Mkdir(r.workspace.credentials(), 0o700); err != nil {
		return err
	}
	before, err := describeFiles(r.workspace.root())
	if err != nil {
		return err
	}
	for _, step := range steps {
		env := map[string]string{credentialsVariable: r.workspace.credentials()}
		maps.Copy(env, config.FromSteps)
		out, failure := r.runStep(ctx, step, dir, env)
		config.FromSteps, err = r.readStepCredentials()
		if err := errors.Join(r.logPrinted(out, failure), err); err != nil {
			return fmt.Errorf("the step %s failed: %w", step.Name, err)
		}
		after, err := describeFiles(r.workspace.root())
		if err != nil {
			return fmt.Errorf("reading what the step %s has written: %w", step.Name, err)
		}
		r.stepResults = append(r.stepResults, compareFiles(step.Name, before, after, r.job.RedactionKey))
		before = after
	}
	return nil
}

// describeFiles returns, by path, a text for each file below a directory that changes whenever the file does. It
// removes the .git directory of anything that a step has cloned, because no two clones have the same one.
func describeFiles(dir string) (map[string]string, error) {
	described := map[string]string{}
	tree := tfconfig.Dir(dir)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		onDisk := filepath.Join(dir, filepath.FromSlash(name))
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			if err := removeOwn(onDisk); err != nil {
				return err
			}
			return fs.SkipDir
		case entry.IsDir():
			return nil
		case entry.Type() == fs.ModeSymlink:
			// What lies outside the code has no digest, so it could differ at the apply unnoticed.
			if _, err := tree.Real(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%q is a link that leads out of the code. Copy the file instead", name)
			}
			target, err := os.Readlink(onDisk)
			described[name] = "link to " + target
			return err
		case !entry.Type().IsRegular():
			return fmt.Errorf("%q is neither a file nor a link", name)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		digest, err := archive.DigestFile(onDisk)
		described[name] = fmt.Sprint(digest, " executable ", info.Mode()&0o100 != 0)
		return err
	})
	return described, err
}

// compareFiles returns the result of a step that has made one set of files into another. The digest has a key, because
// one of the files may hold a secret that could be guessed.
func compareFiles(step string, before, after map[string]string, key []byte) protocol.StepReport {
	names := slices.Sorted(maps.Keys(after))
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] == "" {
			names = append(names, name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return before[name] == after[name] })
	result := protocol.StepReport{Name: step}
	if len(names) == 0 {
		return result
	}
	digest := hmac.New(sha256.New, key)
	for i, name := range names {
		_, _ = fmt.Fprintf(digest, "%q %q\n", name, after[name])
		switch {
		case i >= protocol.MaxStepFiles:
		case i == protocol.MaxStepFiles-1 && len(names) > protocol.MaxStepFiles:
			result.Files = append(result.Files, fmt.Sprintf("changed %d more files", len(names)-i))
		case after[name] == "":
			result.Files = append(result.Files, "removed "+name)
		default:
			result.Files = append(result.Files, "wrote "+name)
		}
	}
	result.Digest = hex.EncodeToString(digest.Sum(nil))
	return result
}
