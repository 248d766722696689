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

// session is a conversation with one repository, after it has listed its refs.
type session struct {
	guard  *guard
	server transport.UploadPackSession
	offers *capability.List
	refs   refs
}

func connect(ctx context.Context, g *guard, url string) (*session, error) {
	endpoint, err := transport.NewEndpoint(strings.TrimSuffix(url, "/"))
	if err != nil {
		return nil, err
	}
	server, err := githttp.NewClient(&http.Client{Transport: g}).NewUploadPackSession(endpoint, nil)
	if err != nil {
		return nil, err
	}
	s := &session{guard: g, server: server, refs: refs{}}
	listed, err := server.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	s.offers = listed.Capabilities
	maps.Copy(s.refs, listed.References)
	maps.Copy(s.refs, listed.Peeled)
	if listed.Head != nil {
		s.refs[source.Head] = *listed.Head
	}
	return s, nil
}

// tips returns the commits of all branches and tags.
func (s *session) tips() []plumbing.Hash {
	var tips []plumbing.Hash
	for name, commit := range s.refs {
		if ref := plumbing.ReferenceName(name); ref.IsBranch() || ref.IsTag() {
			tips = append(tips, commit)
		}
	}
	return tips
}

// fetchCommit returns objects among which are those of a commit, if the repository has it.
func (s *session) fetchCommit(ctx context.Context, commit string, filter packp.Filter) (*memory.Storage, error) {
	if !source.IsCommit(commit) || len(s.refs) == 0 {
		return nil, source.UnknownRef(commit)
	}
	objects, err := s.fetch(ctx, []plumbing.Hash{plumbing.NewHash(commit)}, 1, filter)
	if err != nil && s.refusedCommit(ctx, err) {
		// Some servers hand out only what a ref points to, so an older commit takes the whole history.
		return s.fetch(ctx, s.tips(), 0, filter)
	}
	return objects, err
}

// refusedCommit reports whether a fetch may have failed only because the server will not hand out what it named.
func (s *session) refusedCommit(ctx context.Context, err error) bool {
	return errors.Join(s.guard.refusal, ctx.Err()) == nil && !isProblem(err)
}

// fetch returns the objects of commits. Where the server can, it leaves out their history past a depth, unless that is
// 0, and what a filter excludes.
func (s *session) fetch(
	ctx context.Context, commits []plumbing.Hash, depth int, filter packp.Filter,
) (*memory.Storage, error) {
	request := packp.NewUploadPackRequestFromCapabilities(s.offers)
	request.Wants = commits
	if depth > 0 && s.offers.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(depth)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
	}
	if filter != "" && s.offers.Supports(capability.Filter) {
		request.Filter = filter
		if err := request.Capabilities.Set(capability.Filter); err != nil {
			return nil, err
		}
	}
	response, err := s.server.UploadPack(ctx, request)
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
	if err := measure(ctx, pack); err != nil {
		return nil, err
	}
	objects := memory.NewStorage()
	return objects, packfile.UpdateObjectStorage(objects, bytes.NewReader(pack))
}

// measure refuses a pack that would unpack to more than a repository may hold, before any of it is unpacked.
func measure(ctx context.Context, pack []byte) error {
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
