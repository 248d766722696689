package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	// credentialsVariable names the directory in which a step can leave credentials. It is in memory, and is not part of
	// the reviewed code.
	credentialsVariable = "PLANGATE_CREDENTIALS" //nolint:gosec // A name, not a secret.
	// credentialsEnvFile, in that directory, holds lines of NAME=VALUE for the engine's environment.
	credentialsEnvFile = "env"

	// maxCredentialSize is the size of the largest file in that directory whose content is looked for in logs and plans.
	maxCredentialSize = 64 << 10
)

// readStepCredentials hides whatever is in the directory for credentials, and returns the variables for the engine.
// What an earlier step has left there stays hidden, even if a later one has replaced it.
func (r *run) readStepCredentials() (map[string]string, error) {
	dir := r.workspace.credentials()
	secrets, filesErr := readCredentialFiles(dir)
	content, err := fs.ReadFile(os.DirFS(dir), credentialsEnvFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	variables, values, linesErr := parseEnvFile(content)
	for _, value := range values {
		if !strings.HasPrefix(value, dir) {
			secrets = append(secrets, value)
		}
	}
	secrets = longEnough(secrets)
	r.stepSecrets = append(r.stepSecrets, secrets...)
	r.log.mask(secrets)
	if err := cmp.Or(err, linesErr); err != nil {
		return nil, fmt.Errorf("$%s/%s: %w", credentialsVariable, credentialsEnvFile, err)
	}
	return variables, filesErr
}

// readCredentialFiles returns the content of each file in the directory for credentials, apart from the env file.
func readCredentialFiles(dir string) (contents []string, _ error) {
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || name == credentialsEnvFile {
			return err
		}
		info, err := entry.Info()
		if err != nil || info.Size() > maxCredentialSize {
			return err
		}
		content, err := fs.ReadFile(files, name)
		contents = append(contents, string(content))
		return err
	})
	return contents, err
}

// parseEnvFile reads lines of NAME=VALUE. It returns the texts that may be secret even if it refuses the file, and its
// error quotes none of them.
func parseEnvFile(content []byte) (variables map[string]string, secrets []string, refusal error) {
	text, refusal := textfile.Decode(content)
	if refusal != nil {
		text = content
	}
	variables = map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		name, value, _ := strings.Cut(line, "=")
		variables[name] = value
		secrets = append(secrets, value)
		if err := checkEnvLine(line); err != nil {
			refusal = cmp.Or(refusal, fmt.Errorf("line %d %w", i+1, err))
			secrets = append(secrets, strings.Trim(value, `"' `))
		}
	}
	if refusal != nil {
		// Any line may be a part of a secret that has several.
		return nil, append(secrets, string(text)), refusal
	}
	return variables, secrets, nil
}

// checkEnvLine returns an error that completes the sentence "line 3 …".
func checkEnvLine(line string) error {
	name, value, isPair := strings.Cut(line, "=")
	switch {
	case !isPair || strings.ContainsAny(name, " \t"):
		return errors.New(`is not NAME=VALUE. Write no "export" and no space before the =, and put a value of several ` +
			"lines in a file of its own")
	// TF_TOKEN_ signs in to a registry. The other reserved names would change what runs, without a trace in the review.
	case protocol.CheckEnvName(strings.TrimPrefix(name, "TF_TOKEN_")) != nil:
		return errors.New("sets a name that no credential can have, such as PATH or TF_VAR_name. Write a variable's " +
			"value to an .auto.tfvars file")
	case value == "":
		return errors.New("has no value. The command that was to give it may have failed")
	case len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1]:
		return errors.New("has quotes around its value, which would be a part of it. Leave them out")
	}
	return nil
}
