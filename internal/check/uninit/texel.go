package uninit

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/engine"
	"github.com/ptxemu/ptxemu/internal/frontend/ir"
	"github.com/ptxemu/ptxemu/internal/lower"
)

// sample taints the results of a texture lookup that draw on an undefined channel of a texel.
func (tr *tracker) sample(b *engine.Block, in *lower.Inst, a *engine.Access, s *shadow) {
	r := reader{tracker: tr, block: b, access: a, shadow: s}
	size := a.Size / uint64(a.Channels)
	for t := range a.Threads.All() {
		for channel := range a.Channels {
			v := r.value(t, uint64(channel)*size, size)
			for i, dst := range in.Dst {
				if bits := channelBits(in, channel, i, v.bits); bits != 0 && !dst.Dead && dst.Type != ir.Pred {
					f := tr.followRegisters(b).file(b.Frame())
					f.set(dst, t, v.with(bits&dst.Type.Mask()).join(f.get(dst, t)))
				}
			}
		}
	}
}

// channelBits returns the undefined bits that result i of a lookup gets from those of one channel.
func channelBits(in *lower.Inst, channel, i int, undefined uint64) uint64 {
	has := func(mod string) bool { return slices.Contains(in.Source.Mods, mod) }
	switch gathers := in.Source.Op == "tld4"; {
	case undefined == 0, gathers && !has("rgba"[channel:channel+1]):
		return 0
	case has("f16x2"):
		if channel/2 == i {
			return bytesMask(2) << (16 * (channel % 2))
		}
		return 0
	case !gathers && channel != i:
		return 0
	case !slices.ContainsFunc(in.Source.Mods[:len(in.Source.Mods)-1], isFloatType): // an integer may hold several fields
		return undefined
	}
	return all
}

func isFloatType(mod string) bool { return ir.TypeNamed(mod).Float() }

// surfaceData returns the registers that a surface store writes, which follow its coordinates.
func surfaceData(in *lower.Inst) []*lower.Operand {
	n := 1
	if slices.Contains(in.Source.Mods, "v2") {
		n = 2
	} else if slices.Contains(in.Source.Mods, "v4") {
		n = 4
	}
	return in.Src[len(in.Src)-n:]
}

// storeTexel writes out the taints of the registers that a surface store has.
func (tr *tracker) storeTexel(b *engine.Block, in *lower.Inst, a *engine.Access) {
	data := surfaceData(in)
	if !slices.Contains(in.Source.Mods, "p") {
		tr.store(b, a, data)
		return
	}
	size := a.Size / uint64(a.Channels)
	for channel, src := range data[:min(len(data), a.Channels)] {
		for t, v := range tr.registers.file(b.Frame()).tainted(src, a.Threads) {
			tr.storeTaint(b, a, t, uint64(channel)*size, size, v.with(0xff))
		}
	}
}
