package install

import (
	"cmp"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// CheckData returns the addresses, without instance keys, of the data sources in the code's check blocks.
func (in *Installer) CheckData() []string { return in.last.checkData }

// Code returns the facts about resource blocks that a plan does not show, such as provisioners. It returns nil unless
// all of the code could be read.
func (in *Installer) Code() plan.Code { return in.last.code }

// recordBlocks records a module's locals and resource blocks. prefix is the start of their addresses.
func (w *walk) recordBlocks(prefix string, m loadedModule) {
	if !m.complete {
		w.code = nil
	}
	for name, local := range m.Locals {
		if w.code != nil && !local.Late {
			w.code[prefix+"local."+name] = plan.Block{IsLocal: true, References: local.References}
		}
	}
	for _, r := range m.Resources {
		address := prefix + cmp.Or(r.From, r.QualifiedType()+"."+r.Name)
		if r.InCheck {
			w.checkData = append(w.checkData, address)
		}
		if w.code == nil || len(r.Dynamic.Blocks)+len(r.Dynamic.Arguments)+len(r.Provisioners) == 0 {
			continue
		}
		block := plan.Block{DynamicBlocks: r.Dynamic.Blocks, DynamicArguments: r.Dynamic.Arguments}
		for _, p := range r.Provisioners {
			if p.OnDestroy {
				block.OnDestroy = append(block.OnDestroy, p.Label)
			} else {
				block.OnCreate = append(block.OnCreate, p.Label)
			}
		}
		w.code[address] = block
	}
}
