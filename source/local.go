package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/holdfast-gitops/holdfast/internal/gitcache"
)

// localOrigin is the absolute path of a repository, which is read directly. Its
// commits are copied to the cache like any others, so that a later `git gc`
// cannot take them from under a Snapshot.
type localOrigin string

func (o localOrigin) url() string { return string(o) }

func (o localOrigin) close() {}

// connect opens the repository anew each time, because go-git never notices
// packs that appear after its first read.
func (o localOrigin) connect(context.Context) (session, error) {
	dir, shared := gitFolders(string(o))
	if !exists(filepath.Join(dir, "HEAD")) {
		return nil, errors.New("there is no Git repository here: set --repo to the top folder of one, or to a URL")
	}
	if exists(filepath.Join(shared, "reftable")) {
		return nil, errors.New("refs in the reftable format cannot be read: run git refs migrate --ref-format=files")
	}
	return &localSession{storage: filesystem.NewStorageWithOptions(
		dotgit.NewRepositoryFilesystem(osfs.New(dir), osfs.New(shared)),
		cache.NewObjectLRU(16*cache.MiByte),
		filesystem.Options{KeepDescriptors: true, LargeObjectThreshold: 16 << 20, AlternatesFS: osfs.New("/")},
	)}, nil
}

// gitFolders returns where Git keeps a work tree's own files, and those that it shares with others. Both are top for a bare repository.
func gitFolders(top string) (own, shared string) {
	own = filepath.Join(top, ".git")
	if linked, ok := readPointer(own, "gitdir:"); ok {
		own = linked
	} else if !exists(own) {
		own = top
	}
	if shared, ok := readPointer(filepath.Join(own, "commondir"), ""); ok {
		return own, shared
	}
	return own, own
}

// readPointer reads a file that names a folder, as linked work trees have them.
func readPointer(file, prefix string) (string, bool) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", false
	}
	dir := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(filepath.Dir(file), dir)
	}
	return dir, true
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

type localSession struct {
	storage *filesystem.Storage
}

func (s *localSession) close() { _ = s.storage.Close() }

func (s *localSession) resolve(name plumbing.ReferenceName) (target, error) {
	ref, err := storer.ResolveReference(s.storage, name)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		if s.isEmpty() {
			return target{}, errEmptyRepository
		}
		return target{}, missingRef(name)
	}
	if err != nil {
		return target{}, fmt.Errorf("read %s: %w", name, err)
	}
	hash := ref.Hash()
	for {
		tag, err := object.GetTag(s.storage, hash)
		if errors.Is(err, plumbing.ErrObjectNotFound) { // it is something other than a tag
			return target{object: hash, commit: hash}, nil
		}
		if err != nil {
			return target{}, fmt.Errorf("read %s: %w", name, err)
		}
		hash = tag.Target
	}
}

func (s *localSession) defaultBranch() string {
	head, err := s.storage.Reference(plumbing.HEAD)
	if err != nil || !head.Target().IsBranch() {
		return ""
	}
	return strings.TrimPrefix(head.Target().String(), branchPrefix)
}

func (s *localSession) branches() (map[string]plumbing.Hash, error) {
	refs, err := s.storage.IterReferences()
	if err != nil {
		return nil, fmt.Errorf("list the refs: %w", err)
	}
	tips := map[string]plumbing.Hash{}
	return tips, refs.ForEach(func(ref *plumbing.Reference) error {
		if name, isBranch := strings.CutPrefix(ref.Name().String(), branchPrefix); isBranch {
			tips[name] = ref.Hash()
		}
		return nil
	})
}

func (s *localSession) isEmpty() bool {
	refs, err := s.storage.IterReferences()
	if err != nil {
		return false
	}
	empty := true
	err = refs.ForEach(func(ref *plumbing.Reference) error {
		empty = empty && ref.Type() != plumbing.HashReference
		return nil
	})
	return err == nil && empty
}

func (s *localSession) download(ctx context.Context, request request, out *gitcache.Writer) error {
	c := &localCopy{from: s.storage, cached: request.cached, out: out, seen: hashSet{}}
	generation := []plumbing.Hash{request.want}
	for depth := 0; depth < request.depth && len(generation) > 0; depth++ {
		var parents []plumbing.Hash
		for _, hash := range generation {
			if c.seen[hash] {
				continue
			}
			commit, err := object.GetCommit(s.storage, hash)
			if depth > 0 && errors.Is(err, plumbing.ErrObjectNotFound) {
				continue // the repository is itself shallow
			}
			if err != nil {
				return fmt.Errorf("read commit %s: %w", hash, err)
			}
			if err := c.object(ctx, hash); err != nil {
				return err
			}
			if !request.commitsOnly {
				if err := c.tree(ctx, commit.TreeHash); err != nil {
					return err
				}
			}
			parents = append(parents, commit.ParentHashes...)
		}
		generation = parents
	}
	return nil
}

// localCopy copies the objects that the cache lacks.
type localCopy struct {
	from   *filesystem.Storage
	cached gitcache.Objects
	out    *gitcache.Writer
	seen   hashSet
}

func (c *localCopy) tree(ctx context.Context, hash plumbing.Hash) error {
	if c.seen[hash] {
		return nil
	}
	if err := c.object(ctx, hash); err != nil {
		return err
	}
	tree, err := object.GetTree(c.from, hash)
	if err != nil {
		return fmt.Errorf("read tree %s: %w", hash, err)
	}
	for _, e := range tree.Entries {
		switch e.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			err = c.tree(ctx, e.Hash)
		default:
			err = c.object(ctx, e.Hash)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *localCopy) object(ctx context.Context, hash plumbing.Hash) error {
	if err := ctx.Err(); err != nil || c.seen[hash] {
		return err
	}
	c.seen[hash] = true
	if _, found := c.cached.Size(hash); found {
		return nil
	}
	stored, err := c.from.EncodedObject(plumbing.AnyObject, hash)
	if err != nil {
		return fmt.Errorf("read object %s: %w; partial clones cannot be read, and git fsck finds other damage", hash, err)
	}
	content, err := stored.Reader()
	if err != nil {
		return fmt.Errorf("read object %s: %w", hash, err)
	}
	defer func() { _ = content.Close() }()
	_, err = c.out.Copy(stored.Type(), stored.Size(), content)
	return err
}
