package conformance

// miscellany runs the stack instructions, and those that must change nothing, between loads and stores.
const miscellany = Header + `
.global .align 128 .b8 scratch[128];
.visible .entry test(.param .u64 input, .param .u64 output) {
	.reg .b32 t, v, mask, kept, first;
	.reg .b64 in, out, stack, size, p, spare;
	ld.param.u64 in, [input];
	ld.param.u64 out, [output];
	mov.u32 t, %tid.x;
	activemask.b32 mask;
	mad.wide.u32 out, t, 16, out;

	prefetch.global.L2 [in];
	prefetchu.L1 [in];
	mov.u64 spare, scratch;
	applypriority.global.L2::evict_normal [spare], 128;
	discard.global.L2 [spare], 128;
	griddepcontrol.wait;
	pmevent 1;
	nanosleep.u32 10;
	ldu.global.u32 first, [in];
	membar.gl;
	membar.proxy.alias;

	stacksave.u64 stack;
	mad.wide.u32 size, t, 4, 8;
	alloca.u64 p, size, 8;
	mad.wide.u32 spare, t, 4, p;
	add.u32 v, first, t;
	st.local.u32 [spare+4], v;
	ld.local.u32 kept, [spare+4];
	stackrestore.u64 stack;
	st.global.v4.u32 [out], {mask, first, kept, t};
}`

// trading has one warpgroup give up registers that the other then takes, and both call a function together.
const trading = Header + `
.func (.reg .b32 twice) double(.reg .b32 x) {
	add.u32 twice, x, x;
	ret.uni;
}
.visible .entry test(.param .u64 input, .param .u64 output) .maxnreg 64 {
	.reg .pred gives;
	.reg .b32 t, v;
	.reg .b64 out;
	ld.param.u64 out, [output];
	mov.u32 t, %tid.x;
	mad.wide.u32 out, t, 4, out;
	call.uni (v), double, (t);
	setp.lt.u32 gives, t, 128;
	@gives bra give;
	setmaxnreg.inc.sync.aligned.u32 72;
	st.global.u32 [out], v;
	ret;
give:
	setmaxnreg.dec.sync.aligned.u32 40;
	st.global.u32 [out], t;
}`

func miscellanyCases() []Case {
	const threads = 40 // the second warp is partial
	return []Case{{
		PTX: miscellany, Blocks: 1, Threads: threads, Input: []byte{1, 2, 3, 4},
		Results: []Result{{Name: "activemask, ldu, alloca and hints", Size: 16 * threads}},
	}, {
		PTX: trading, Blocks: 1, Threads: 256, Input: []byte{0},
		Results: []Result{{Name: "setmaxnreg and uniform calls", Size: 4 * 256}},
	}}
}
