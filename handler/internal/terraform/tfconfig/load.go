package tfconfig

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Read reads the module in a directory as the named engine sees it. It returns as much of the module as can be read,
// and the faults in the rest. The engines differ because OpenTofu also reads .tofu files, each of which replaces the
// .tf file of the same name.
func Read(tree Tree, dir, engine string) (Module, Faults, error) {
	names, err := tree.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Module{}, nil, err
	}
	// A directory is ignored even if it is named like a configuration file, so it cannot hide a .tf file.
	names = slices.DeleteFunc(names, func(name string) bool {
		if !isConfig(name) {
			return true
		}
		_, err := tree.List(path.Join(dir, name))
		return err == nil
	})
	l := loader{
		parser: parser{sources: map[string][]byte{}},
		tree:   tree,
		module: Module{Dir: dir, Providers: map[string]Provider{}},
		named:  map[string]*block{},
		locals: map[string]hclsyntax.Expression{},
	}
	for _, name := range loadOrder(names, engine) {
		if err := l.file(path.Join(dir, name)); err != nil {
			return Module{}, nil, err
		}
	}
	for _, b := range l.blocks {
		l.decode(b)
	}
	l.configureProviders()
	l.findReads()
	l.module.Locals = describeLocals(l.locals)
	return l.module, l.Faults, nil
}

// loadOrder returns the sorted names that the engine reads, with the override files last.
func loadOrder(names []string, engine string) []string {
	var primary, overrides []string
	for _, name := range names {
		stem, extension := splitName(name)
		_, hidden := slices.BinarySearch(names, stem+".tofu"+strings.TrimPrefix(extension, ".tf"))
		switch {
		case engine == protocol.Terraform && strings.HasPrefix(extension, ".tofu"):
		case engine == protocol.OpenTofu && hidden:
		case isOverride(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}

func splitName(name string) (stem, extension string) {
	stem = strings.TrimSuffix(name, ".json")
	stem = strings.TrimSuffix(stem, path.Ext(stem))
	return stem, name[len(stem):]
}

func isOverride(name string) bool {
	stem, _ := splitName(path.Base(name))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

type loader struct {
	parser
	tree   Tree
	module Module
	// blocks holds the blocks that an override file can change, in the order in which they first appear.
	blocks         []*block
	named          map[string]*block
	providerBlocks []*block
	syntax         []hclsyntax.Expression
	locals         map[string]hclsyntax.Expression
}

// block is a top-level block, with the attributes and nested blocks that this package reads.
type block struct {
	*hcl.Block
	attributes hcl.Attributes
	nested     hcl.Blocks
	inCheck    bool
	// overrides holds the bodies of the blocks that override this block.
	overrides []hcl.Body
}

func (l *loader) file(name string) error {
	data, err := l.tree.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		l.add(name, "This link points to nothing in the repository. Fix or remove it.")
		return nil
	}
	if err != nil {
		return err
	}
	l.module.Files = append(l.module.Files, name)
	body := l.parse(name, data)
	if body == nil {
		return nil
	}
	// An unknown block type is a fault, because there is no way to know what it would run.
	content, diags := body.Content(schemaOf(""))
	l.report(name, diags)
	var blocks, settings []*block
	for _, raw := range content.Blocks {
		blocks = append(blocks, l.open(raw))
	}
	l.keepSyntax(name, body, blocks)
	for _, b := range blocks {
		switch b.Type {
		case "terraform":
			settings = append(settings, b)
		case "language":
			l.language(b)
		case "provider":
			l.providerBlocks = append(l.providerBlocks, b)
			l.module.RootBlocks = append(l.module.RootBlocks, describeBlock(b.Block))
		case "import":
			l.module.RootBlocks = append(l.module.RootBlocks, describeBlock(b.Block))
		case "check":
			for _, data := range b.nested {
				scoped := l.open(data)
				scoped.inCheck = true
				l.blocks = append(l.blocks, scoped)
			}
		case "removed":
			l.blocks = append(l.blocks, b)
		case "variable", "output", "module", "resource", "data", "ephemeral", "action":
			l.merge(b, isOverride(name))
		}
	}
	l.settings(settings, isOverride(name))
	return nil
}

func (l *loader) open(raw *hcl.Block) *block {
	content, _, diags := raw.Body.PartialContent(schemaOf(raw.Type))
	l.report(position(raw.DefRange), diags)
	return &block{Block: raw, attributes: content.Attributes, nested: content.Blocks}
}

// merge adds a block to the module, or applies it as an override. As in the engines, an argument replaces the argument
// of the same name, and nested blocks replace all the blocks of their type.
func (l *loader) merge(b *block, override bool) {
	name := b.Type + ` "` + strings.Join(b.Labels, `" "`) + `"`
	base, exists := l.named[name]
	switch {
	case exists && override:
		maps.Copy(base.attributes, b.attributes)
		base.overrides = append(base.overrides, b.Body)
		if len(b.nested) > 0 {
			base.nested = b.nested
		}
	case exists:
		l.add(position(b.DefRange), "%s is already declared at %s. Remove one.", name, position(base.DefRange))
	case override:
		l.add(position(b.DefRange), "There is no %s to override. Declare it in an ordinary file.", name)
	default:
		l.named[name] = b
		l.blocks = append(l.blocks, b)
	}
}

// Join joins a directory of a [Tree] and a relative path, and reports whether the result is inside the tree.
func Join(dir, relative string) (name string, inside bool) {
	name = path.Join(".", dir, relative)
	if name == "." {
		return "", true
	}
	return name, name != ".." && !strings.HasPrefix(name, "../")
}

func describeBlock(b *hcl.Block) Block {
	return Block{Type: b.Type, Label: strings.Join(b.Labels, "."), At: position(b.DefRange)}
}
