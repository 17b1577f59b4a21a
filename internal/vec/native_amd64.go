package vec

import "golang.org/x/sys/cpu"

func native() *Kit {
	// Every CPU with these two has F16C as well.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return Portable
	}
	return &Kit{
		Fill32: fill32, Fill64: fill64,
		Move32: move32, Move64: move64,
		Narrow32: narrow32, Narrow64: narrow64,
		Permute:     permuteRows,
		LoadRows:    [...]RowMover{1: loadRows8, 2: loadRows16, 4: loadRows32, 8: loadRows64},
		LoadSplats:  [...]RowMover{4: loadSplats32, 8: loadSplats64},
		StoreRows:   [...]RowMover{4: storeRows32, 8: storeRows64},
		StoreSome32: storeSome32,
		Arithmetic:  arithmetic(),
	}
}
