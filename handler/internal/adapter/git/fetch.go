package git

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// remoteRepository is an open connection to one repository, whose refs have been listed.
type remoteRepository struct {
	guard        *guard
	server       transport.UploadPackSession
	capabilities *capability.List
	refs         refs
}

func connect(ctx context.Context, through *guard, url string) (*remoteRepository, error) {
	endpoint, err := transport.NewEndpoint(strings.TrimSuffix(url, "/"))
	if err != nil {
		return nil, err
	}
	server, err := githttp.NewClient(&http.Client{Transport: through}).NewUploadPackSession(endpoint, nil)
	if err != nil {
		return nil, err
	}
	remote := &remoteRepository{guard: through, server: server, refs: refs{}}
	listed, err := server.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return remote, nil
	}
	if err != nil {
		return nil, err
	}
	remote.capabilities = listed.Capabilities
	maps.Copy(remote.refs, listed.References)
	maps.Copy(remote.refs, listed.Peeled)
	if listed.Head != nil {
		remote.refs[source.Head] = *listed.Head
	}
	return remote, nil
}

// tips returns the commits of all branches and tags.
func (r *remoteRepository) tips() []plumbing.Hash {
	var tips []plumbing.Hash
	for name, commit := range r.refs {
		if ref := plumbing.ReferenceName(name); ref.IsBranch() || ref.IsTag() {
			tips = append(tips, commit)
		}
	}
	return tips
}

// fetchCommit returns an object store that contains a commit, if the repository has that commit.
func (r *remoteRepository) fetchCommit(
	ctx context.Context, commit string, filter packp.Filter,
) (*memory.Storage, error) {
	if !source.IsCommit(commit) || len(r.refs) == 0 {
		return nil, source.UnknownRef(commit)
	}
	objects, err := r.fetch(ctx, []plumbing.Hash{plumbing.NewHash(commit)}, 1, filter)
	if err != nil && r.mayHaveRefusedCommit(ctx, err) {
		// Some servers allow a client to request only commits that a ref points to. An older commit then needs a fetch
		// of the whole history.
		return r.fetch(ctx, r.tips(), 0, filter)
	}
	return objects, err
}

// mayHaveRefusedCommit reports whether a fetch may have failed only because the server does not allow the commit to be
// requested directly.
func (r *remoteRepository) mayHaveRefusedCommit(ctx context.Context, err error) bool {
	return r.guard.refusal == nil && ctx.Err() == nil && !isProblem(err)
}

// fetch downloads the objects of commits. If the server supports it, history older than depth and objects that filter
// excludes are left out. A depth of 0 means the whole history.
func (r *remoteRepository) fetch(
	ctx context.Context, commits []plumbing.Hash, depth int, filter packp.Filter,
) (*memory.Storage, error) {
	request := packp.NewUploadPackRequestFromCapabilities(r.capabilities)
	request.Wants = commits
	if depth > 0 && r.capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(depth)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
	}
	if filter != "" && r.capabilities.Supports(capability.Filter) {
		request.Filter = filter
		if err := request.Capabilities.Set(capability.Filter); err != nil {
			return nil, err
		}
	}
	response, err := r.server.UploadPack(ctx, request)
	if err != nil {
		return nil, err
	}
	var stream io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) || request.Capabilities.Supports(capability.Sideband) {
		stream = sideband.NewDemuxer(sideband.Sideband64k, response)
	}
	pack, err := archive.Download(ctx, stream)
	if err := errors.Join(err, response.Close()); err != nil {
		return nil, err
	}
	if err := checkPackSize(ctx, pack); err != nil {
		return nil, err
	}
	objects := memory.NewStorage()
	return objects, packfile.UpdateObjectStorage(objects, bytes.NewReader(pack))
}

// checkPackSize refuses a pack that would unpack to more than a repository may hold. It runs before anything is
// unpacked.
func checkPackSize(ctx context.Context, pack []byte) error {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	budget := archive.RepositoryBudget().Within(ctx)
	var delta bytes.Buffer
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if err := budget.Spend(header.Length); err != nil {
			return err
		}
		if !header.Type.IsDelta() {
			continue
		}
		delta.Reset()
		if _, _, err := scanner.NextObject(&delta); err != nil {
			return err
		}
		// A delta starts with the size of its base, then that of its result.
		_, errBase := binary.ReadUvarint(&delta)
		size, errResult := binary.ReadUvarint(&delta)
		if err := errors.Join(errBase, errResult); err != nil {
			return err
		}
		if err := budget.Grow(int64(size)); err != nil { //nolint:gosec // Grow refuses what overflows to a negative.
			return err
		}
	}
	return nil
}
