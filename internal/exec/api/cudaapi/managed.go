package cudaapi

import (
	"cmp"
	"slices"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/allocs"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// Managed memory never moves here, so advice and prefetches are checked and remembered, and change nothing.

// A location is cudaMemLocation.
type location struct{ kind, id int32 }

// The kinds of location.
const (
	locationInvalid = iota
	locationDevice
	locationHost
	locationNode // a NUMA node of the host
	locationCurrentNode
	lastLocation = locationCurrentNode
)

// locationOf returns the location that older entry points give as a device's ordinal, or -1 for the host.
func locationOf(ordinal int32) location {
	switch ordinal {
	case allocs.LocationHost:
		return location{kind: locationHost}
	case allocs.LocationNone:
		return location{}
	}
	return location{locationDevice, ordinal}
}

func (l location) ordinal(c *api.Call) (int, error) {
	switch {
	case l.kind <= locationInvalid || l.kind > lastLocation:
		return 0, errcode.InvalidValue
	case l.kind != locationDevice:
		return allocs.LocationHost, nil
	}
	_, err := c.DeviceAt(l.id)
	return int(l.id), err
}

// The values of cudaMemoryAdvise.
const (
	setReadMostly = iota + 1
	unsetReadMostly
	setPreferred
	unsetPreferred
	setAccessedBy
	unsetAccessedBy
)

func advise(c *api.Call, context api.Current, addr, size uint64, advice uint32, l location) error {
	where, err := l.ordinal(c)
	switch {
	case advice < setReadMostly || advice > unsetAccessedBy:
		return errcode.InvalidValue
	case err != nil && (advice == setPreferred || advice >= setAccessedBy):
		return err
	}
	return context.Advise(c.Site, addr, size, func(a *allocs.Advice) {
		switch advice {
		case setReadMostly, unsetReadMostly:
			a.ReadMostly = advice == setReadMostly
		case setPreferred:
			a.Preferred = where
		case unsetPreferred:
			a.Preferred = allocs.LocationNone
		default:
			a.AccessedBy = slices.DeleteFunc(a.AccessedBy, func(other int) bool { return other == where })
			if advice == setAccessedBy {
				a.AccessedBy = append(a.AccessedBy, where)
			}
		}
	})
}

func prefetch(c *api.Call, addr, size uint64, l location, _ uint32, s *cuda.Stream) error {
	where, err := l.ordinal(c)
	if err != nil {
		return err
	}
	return s.Context().Advise(c.Site, addr, size, func(a *allocs.Advice) { a.Prefetched = where })
}

// The values of cudaMemRangeAttribute.
const (
	rangeReadMostly = iota + 1
	rangePreferred
	rangeAccessedBy
	rangePrefetched
	rangePreferredKind
	rangePreferredID
	rangePrefetchedKind
	rangePrefetchedID
)

func rangeAttribute(c *api.Call, context api.Current, result api.Ptr[int32], resultSize uint64, attribute uint32, addr, size uint64) error {
	const intSize = 4
	isArray := attribute == rangeAccessedBy && resultSize%intSize == 0 && resultSize > 0 && resultSize <= api.MaxArrayBytes
	if attribute < rangeReadMostly || attribute > rangePrefetchedID || result == 0 || resultSize != intSize && !isArray {
		return errcode.InvalidValue
	}
	values := slices.Repeat([]int32{allocs.LocationNone}, int(resultSize/intSize))
	err := context.Advise(c.Site, addr, size, func(a *allocs.Advice) {
		switch attribute {
		case rangeReadMostly:
			values[0] = api.Bool[int32](a.ReadMostly)
		case rangePreferred, rangePreferredID:
			values[0] = int32(a.Preferred)
		case rangePrefetched, rangePrefetchedID:
			values[0] = int32(a.Prefetched)
		case rangePreferredKind:
			values[0] = locationOf(int32(a.Preferred)).kind
		case rangePrefetchedKind:
			values[0] = locationOf(int32(a.Prefetched)).kind
		case rangeAccessedBy:
			for i := range min(len(values), len(a.AccessedBy)) {
				values[i] = int32(a.AccessedBy[i])
			}
		}
	})
	if err == nil {
		result.Store(c, values...)
	}
	return err
}

// eachRange calls use for each of a batch of ranges.
func eachRange(c *api.Call, addrs, sizes api.Ptr[uint64], count uint64, use func(i, addr, size uint64) error) error {
	addr, addrErr := addrs.LoadAll(c, count)
	size, sizeErr := sizes.LoadAll(c, count)
	err := cmp.Or(addrErr, sizeErr)
	for i := uint64(0); i < count && err == nil; i++ {
		err = use(i, addr[i], size[i])
	}
	return err
}

func ignoreAdvice(*allocs.Advice) {}

func init() {
	define("cudaMemAdvise@13 cudaMemAdvise_v2 cuMemAdvise_v2", advise)
	define("cudaMemAdvise@12 cuMemAdvise", func(c *api.Call, context api.Current, addr, size uint64, advice uint32, ordinal int32) error {
		return advise(c, context, addr, size, advice, locationOf(ordinal))
	})
	define("cudaMemPrefetchAsync@13 cudaMemPrefetchAsync_v2 cuMemPrefetchAsync_v2", prefetch)
	define("cudaMemPrefetchAsync@12 cuMemPrefetchAsync", func(c *api.Call, addr, size uint64, ordinal int32, s *cuda.Stream) error {
		return prefetch(c, addr, size, locationOf(ordinal), 0, s)
	})
	// Discarded memory may hold anything, and so may keep what it had.
	define("cudaMemPrefetchBatchAsync cuMemPrefetchBatchAsync cudaMemDiscardAndPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync",
		func(c *api.Call, addrs, sizes api.Ptr[uint64], count uint64, places api.Ptr[location], firsts api.Ptr[uint64], placeCount, _ uint64, s *cuda.Stream) error {
			place, placeErr := places.LoadAll(c, placeCount)
			first, firstErr := firsts.LoadAll(c, placeCount)
			if err := cmp.Or(placeErr, firstErr); err != nil || placeCount == 0 || first[0] != 0 {
				return cmp.Or[error](err, errcode.InvalidValue)
			}
			return eachRange(c, addrs, sizes, count, func(i, addr, size uint64) error {
				next, _ := slices.BinarySearch(first, i+1)
				return prefetch(c, addr, size, place[max(next, 1)-1], 0, s)
			})
		})
	define("cudaMemDiscardBatchAsync cuMemDiscardBatchAsync", func(c *api.Call, addrs, sizes api.Ptr[uint64], count, _ uint64, s *cuda.Stream) error {
		return eachRange(c, addrs, sizes, count, func(_, addr, size uint64) error { return s.Context().Advise(c.Site, addr, size, ignoreAdvice) })
	})
	// A card with concurrent managed access lets anything use managed memory, however it is attached.
	define("cudaStreamAttachMemAsync cuStreamAttachMemAsync", func(c *api.Call, s *cuda.Stream, addr, size uint64, flags uint32) error {
		if flags != attachGlobal && flags != attachHost && (flags != attachSingle || s == s.Context().DefaultStream()) {
			return errcode.InvalidValue
		}
		return s.Context().Advise(c.Site, addr, max(size, 1), ignoreAdvice)
	})
	define("cudaMemRangeGetAttribute cuMemRangeGetAttribute", rangeAttribute)
	define("cudaMemRangeGetAttributes cuMemRangeGetAttributes",
		func(c *api.Call, context api.Current, results, sizes api.Ptr[uint64], attributes api.Ptr[uint32], count, addr, size uint64) error {
			attribute, err := attributes.LoadAll(c, count)
			if err != nil {
				return err
			}
			return eachRange(c, results, sizes, count, func(i, result, resultSize uint64) error {
				return rangeAttribute(c, context, api.Ptr[int32](result), resultSize, attribute[i], addr, size)
			})
		})
}
