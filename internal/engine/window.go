package engine

// Window returns the size bytes of global memory at addr, for an instruction that makes an access within them for
// each active thread. It returns nil, and reports nothing, if the accesses must go through Reach one by one:
// something watches them, or not all the bytes are there to be used.
func (b *Block) Window(addr, size uint64, kind AccessKind) []byte {
	r := b.context.Space.Find(addr)
	watched := b.plain || len(b.accessors) > 0 || b.Launch.Bounds != nil
	if watched || r == nil || !r.Allows(b.context, addr, size, kind != Read) || r.Store.Lazy() {
		return nil
	}
	b.accesses += uint64(b.Active.Count)
	return r.Bytes(addr, size)
}
