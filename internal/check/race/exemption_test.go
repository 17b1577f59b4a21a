package race_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ptxemu/ptxemu/internal/check/race"
	"github.com/ptxemu/ptxemu/internal/cuda"
)

// A program submits work to a rig for the module that it names.
type program struct {
	ptx    string
	submit func(*rig)
}

func (p program) races(t *testing.T, c *race.Checker) bool {
	r := newRigWith(t, parse(p.ptx), c)
	p.submit(r)
	return hasRace(r.run())
}

func kernelOf(ptx, name string, blocks, threads int) program {
	return program{ptx, func(r *rig) { r.submit(r.DefaultStream(), r.kernel(name, blocks, threads)) }}
}

// Each exemption has a correct program that needs it, and a bug beside that which it must not excuse.
func TestExemptions(t *testing.T) {
	samples := map[string]program{}
	for _, s := range allSamples() {
		samples[s.name] = kernelOf(s.ptx, s.name, s.blocks, s.threads)
	}
	inline := func(code string) program { return kernelOf(preamble+code+"}", "test", 1, 64) }
	polled := func(size uint64) program {
		return program{readFile("flags.ptx"), func(r *rig) {
			apart := cuda.StreamOptions{NonBlocking: true}
			r.submit(must(r.NewStream(apart)), r.kernel("await_flag", 1, 1))
			r.submit(must(r.NewStream(apart)), memset(r.flag, size, 1))
		}}
	}
	const exchange = "st.shared.u32 [x], t; ld.shared.u32 x, [x]; st.global.u32 [a], 0;"
	tests := map[string]struct{ correct, bug program }{
		"reserved-shared":            {inline("mov.u32 x, %reserved_smem_offset_begin;" + exchange), inline("mov.u32 x, tile;" + exchange)},
		"host-flag":                  {polled(4), polled(64)},
		"subword-atomic":             {samples["atomic_on_a_half"], samples["atomic_on_a_word_and_a_half_read"]},
		"load-before-cas":            {samples["hash_table_probed_in_pairs"], samples["slot_read_before_all_have_swapped"]},
		"read-before-flag":           {samples["compact_in_place"], samples["read_after_hand_over"]},
		"init-without-fence":         {samples["mbarrier_set_up_without_fence"], samples["mbarrier_set_up_too_late"]},
		"flag-without-acquire":       {samples["reader_without_fence"], samples["relaxed_load"]},
		"same-value-writes":          {samples["same_value"], samples["value_for_each_warp"]},
		"same-value-read":            {samples["same_value_read_back"], samples["same_value_read_by_others"]},
		"unread-shared-writes":       {samples["spare_cell"], samples["spare_cell_read"]},
		"volatile-as-relaxed":        {samples["volatile_flag"], samples["volatile_data_behind_block_fence"]},
		"converged-volatile":         {samples["unrolled_volatile_sum"], samples["volatile_sum_with_branches"]},
		"reload-without-proxy-fence": {samples["tile_reloaded"], samples["tile_sent_without_proxy_fence"]},
		"copy-without-proxy-fence":   {samples["copied_tile_sent"], samples["tile_sent_without_proxy_fence"]},
		"mbarrier-of-block-scope":    {samples["own_tile_offered_with_block_scope"], samples["tile_pushed_with_block_scope"]},
		"first-guess-of-cas":         {inline(firstGuess), inline(swapThenLoad)},
		"fence-across-barrier":       {samples["last_block"], samples["write_after_fence"]},
		"matrix-syncs-warp":          {inline(storeMatrix + readOwnWarps), inline(storeMatrix + readOtherWarps)},
		"spare-thread-loads":         {inline(loadTile + storeTile), inline(loadTile + storeTile + storeByAll)},
	}
	for _, name := range race.ExemptionNames() {
		t.Run(name, func(t *testing.T) {
			test, ok := tests[name]
			if !ok {
				t.Fatal("the exemption has no test")
			}
			c := race.New(false)
			if test.correct.races(t, c) {
				t.Error("the correct program is reported")
			}
			if !slices.ContainsFunc(c.Exempted(), func(e race.Exempted) bool { return e.Name == name && e.Count > 0 && e.Reason != "" }) {
				t.Errorf("its use is not among %v", c.Exempted())
			}
			if !test.correct.races(t, race.New(false).Without(name)) {
				t.Error("the correct program does not need it")
			}
			if !test.bug.races(t, race.New(false)) {
				t.Error("the bug is not found")
			}
		})
	}
}

const (
	firstGuess   = "ld.global.u32 x, [a]; atom.global.cas.b32 x, [a], x, t;"
	swapThenLoad = "atom.global.cas.b32 x, [a], 0, t; ld.global.u32 block, [a]; mad.wide.u32 at, t, 4, a; st.global.u32 [at+4], block;"

	// Each warp stores a matrix of 1,024 bytes, and then reads its own or the other's.
	storeMatrix = ".reg .b32 warp; .reg .f32 f; mov.f32 f, 1.0; shr.u32 warp, t, 5; mad.wide.u32 at, warp, 1024, a;" +
		"wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [at], {f, f, f, f, f, f, f, f}, 16;"
	readOwnWarps   = "ld.global.u32 x, [at];"
	readOtherWarps = "ld.global.u32 x, [a];"

	// 64 threads load a tile of 16 words, and the first 16 store it.
	loadTile = ".reg .b32 i, spare, other; .reg .pred owns; and.b32 i, t, 15; and.b32 spare, t, 48; setp.eq.b32 owns, spare, 0;" +
		"mad.wide.u32 at, i, 4, a; ld.global.u32 x, [at];"
	storeTile  = "add.u32 x, x, 1; @owns st.global.u32 [at], x;"
	storeByAll = "mad.wide.u32 at, t, 4, a; st.global.u32 [at+64], x;"
)

func TestSpareThreadsHideNoRace(t *testing.T) {
	const branch = ".reg .pred skip; setp.eq.u32 skip, x, 12345; @skip bra join; %s join: "
	const shuffle = "shfl.sync.bfly.b32 other, x, %d, 31, -1; add.u32 x, x, other;"
	for name, test := range map[string]struct {
		code   string
		blocks int
		races  bool
	}{
		"a shuffle among the owners":   {loadTile + fmt.Sprintf(shuffle, 8) + storeTile, 1, false},
		"a shuffle from a spare lane":  {loadTile + fmt.Sprintf(shuffle, 16) + storeTile, 1, true},
		"a store to a neighbour":       {loadTile + "add.u32 x, x, 1; @owns st.global.u32 [at+4], x;", 1, true},
		"a store by the spare threads": {loadTile + "add.u32 x, x, 1; @!owns st.global.u32 [at+64], x;" + storeTile, 1, true},
		"a branch round arithmetic":    {loadTile + fmt.Sprintf(branch, "mov.u32 x, 5;") + storeTile, 1, false},
		"a branch round a store":       {loadTile + fmt.Sprintf(branch, "st.global.u32 [a+64], 1;") + storeTile, 1, true},
		"a store of a branch's choice": {loadTile + "mov.u32 other, 0;" + fmt.Sprintf(branch, "mov.u32 other, 1;") + storeTile + "st.global.u32 [a+64], other;", 1, true},
		"a predicate from a bit field": {loadTile + "bfe.u32 other, t, 4, 2; setp.eq.b32 owns, other, 0;" + storeTile, 1, false},
		"two blocks":                   {loadTile + storeTile, 2, true},
	} {
		if got := kernelOf(preamble+test.code+"}", "test", test.blocks, 64).races(t, race.New(false)); got != test.races {
			t.Errorf("%s: races is %v", name, got)
		}
	}
}

func TestAPlainKernelNeedsNoExemption(t *testing.T) {
	c := race.New(false)
	if kernelOf(readFile("flags.ptx"), "release_acquire", 2, 1).races(t, c) || len(c.Exempted()) > 0 {
		t.Errorf("it races, or needs %v", c.Exempted())
	}
}
