package cudaapi

import (
	"maps"
	"math"
	"slices"

	"github.com/ptxemu/ptxemu/internal/arch"
	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
)

// Launches, kernel nodes and streams each take some of one set of attributes.

// An attributeValue is the union of the values of all the attributes.
type attributeValue [16]uint32

// The values of cudaLaunchAttributeID.
const (
	attributeIgnore            = 0
	attributeAccessWindow      = 1
	attributeCooperative       = 2
	attributeSyncPolicy        = 3
	attributeCluster           = 4
	attributeClusterPolicy     = 5
	attributeProgrammatic      = 6
	attributeProgrammaticEvent = 7
	attributePriority          = 8
	attributeDomainMap         = 9
	attributeDomain            = 10
	attributePreferredCluster  = 11
	attributeCompletionEvent   = 12
	attributeDeviceUpdatable   = 13
	attributeCarveout          = 14
	attributeNVLinkScheduling  = 16
	newestAttribute            = 18 // of CUDA 13.2
)

// The attributes that each has.
var (
	streamAttributeIDs = []uint32{attributeAccessWindow, attributeSyncPolicy, attributePriority, attributeDomainMap, attributeDomain}
	nodeAttributeIDs   = []uint32{
		attributeAccessWindow, attributeCooperative, attributeCluster, attributeClusterPolicy, attributePriority,
		attributeDomainMap, attributeDomain, attributeDeviceUpdatable, attributeCarveout,
	}
	settableNodeAttributeIDs = append(slices.Clip(nodeAttributeIDs), attributeNVLinkScheduling)
	launchAttributeIDs       = append(slices.Clip(settableNodeAttributeIDs),
		attributeIgnore, attributeProgrammatic, attributeProgrammaticEvent, attributePreferredCluster, attributeCompletionEvent)
)

// An attributeSet holds the attributes that have been given. It is not changed once it is shared.
type attributeSet map[uint32]attributeValue

// Priority returns the priority among the attributes.
func (s attributeSet) Priority() int32 { return int32(s[attributePriority][0]) }

// get returns an attribute, which must be one of ids.
func (s attributeSet) get(ids []uint32, id uint32) (attributeValue, error) {
	value, given := s[id]
	switch {
	case !slices.Contains(ids, id):
		return value, errcode.InvalidValue
	case given:
	case id == attributeSyncPolicy:
		value[0] = math.MaxUint32 // none of the policies
	case id == attributeDomainMap:
		value[0] = 1 << 8 // the remote domain is the second
	}
	return value, nil
}

// with returns a set with one more attribute, which must be one of ids.
func (s attributeSet) with(c *api.Call, ids []uint32, id uint32, value attributeValue) (attributeSet, error) {
	if !slices.Contains(ids, id) || !value.suits(c, id) {
		return nil, errcode.Errorf(errcode.InvalidValue, "attribute %d cannot be set here, or not to that value", id)
	}
	if id == attributePriority {
		value[0] = uint32(min(max(int32(value[0]), cuda.GreatestPriority), cuda.LeastPriority))
	}
	all := attributeSet{}
	maps.Copy(all, s)
	all[id] = value
	return all, nil
}

func (v attributeValue) word(i int) uint64 { return uint64(v[2*i]) | uint64(v[2*i+1])<<32 }

// suits reports whether an attribute can have the value.
func (v attributeValue) suits(c *api.Call, id uint32) bool {
	const lastSyncPolicy, lastClusterPolicy, remoteDomain, domains, persisting, wholeCarveout = 4, 2, 1, 4, 2, 100
	switch id {
	case attributeAccessWindow:
		size, hitRatio, onMiss := v.word(1), math.Float32frombits(v[4]), v[6]
		most, _ := c.Host.Card().Attribute(arch.AttributeID("MAX_ACCESS_POLICY_WINDOW_SIZE"))
		return size <= uint64(most) && 0 <= hitRatio && hitRatio <= 1 && onMiss != persisting
	case attributeSyncPolicy:
		return 1 <= v[0] && v[0] <= lastSyncPolicy
	case attributeClusterPolicy:
		return v[0] <= lastClusterPolicy
	case attributeDomainMap:
		return uint8(v[0]) < domains && uint8(v[0]>>8) < domains
	case attributeDomain:
		return v[0] <= remoteDomain
	case attributeCarveout:
		return v[0] <= wholeCarveout
	}
	return true
}

// streamAttributes is the key of a stream's attributes among a process's settings. None changes a result.
type streamAttributes struct{ *cuda.Stream }

func attributesOfStream(c *api.Call, s *cuda.Stream) attributeSet {
	if stored, ok := c.Settings.Load(streamAttributes{s}); ok {
		return stored.(attributeSet)
	}
	if s.Priority != 0 {
		return attributeSet{attributePriority: {uint32(s.Priority)}}
	}
	return nil
}

func attributesOfNode(n *cuda.Node) (attributeSet, error) {
	l, ok := n.Work().(*cuda.Launch)
	if !ok {
		return nil, errcode.InvalidValue
	}
	all, _ := l.Tag.(attributeSet)
	return all, nil
}

// setAttributes gives a launch its attributes.
func setAttributes(l *cuda.Launch, all attributeSet) {
	cluster := all[attributeCluster]
	l.Cluster = dim3(cluster[:3]).engine()
	l.Cooperative = all[attributeCooperative][0] != 0
	l.Tag = all
}

func setAttributesOfNode(c *api.Call, n *cuda.Node, all attributeSet) error {
	old, ok := n.Work().(*cuda.Launch)
	if !ok {
		return errcode.InvalidValue
	}
	l := *old
	setAttributes(&l, all)
	return n.SetWork(c.Site, &l)
}

// WithAttributes returns work for a node, with the attributes that the node's launch has been given.
func WithAttributes(n *cuda.Node, work cuda.Work) cuda.Work {
	if l, ok := work.(*cuda.Launch); ok {
		all, _ := attributesOfNode(n) // a node of another type is refused later
		setAttributes(l, all)
	}
	return work
}

func init() {
	define(inBoth("StreamGetAttribute"), func(c *api.Call, s *cuda.Stream, id uint32, result api.Out[attributeValue]) error {
		return result.From(attributesOfStream(c, s).get(streamAttributeIDs, id))
	})
	define(inBoth("StreamSetAttribute"), func(c *api.Call, s *cuda.Stream, id uint32, value api.In[attributeValue]) error {
		all, err := attributesOfStream(c, s).with(c, streamAttributeIDs, id, value.Value)
		if err == nil {
			c.Settings.Store(streamAttributes{s}, all)
		}
		return err
	})
	define(inBoth("StreamCopyAttributes"), func(c *api.Call, dst, src *cuda.Stream) error {
		if dst.Context() != src.Context() {
			return errcode.InvalidValue
		}
		c.Settings.Store(streamAttributes{dst}, attributesOfStream(c, src))
		return nil
	})

	define(inBoth("GraphKernelNodeGetAttribute"), func(_ *api.Call, n *cuda.Node, id uint32, result api.Out[attributeValue]) error {
		all, err := attributesOfNode(n)
		if err != nil {
			return err
		}
		if required := n.Work().(*cuda.Launch).Function.RequiredCluster(); id == attributeCluster && required.Count() > 0 {
			return result.Set(attributeValue{uint32(required[0]), uint32(required[1]), uint32(required[2])})
		}
		return result.From(all.get(nodeAttributeIDs, id))
	})
	define(inBoth("GraphKernelNodeSetAttribute"), func(c *api.Call, n *cuda.Node, id uint32, value api.In[attributeValue]) error {
		all, err := attributesOfNode(n)
		if err == nil {
			all, err = all.with(c, settableNodeAttributeIDs, id, value.Value)
		}
		if err != nil {
			return err
		}
		return setAttributesOfNode(c, n, all)
	})
	define(inBoth("GraphKernelNodeCopyAttributes"), func(c *api.Call, dst, src *cuda.Node) error {
		all, err := attributesOfNode(src)
		if err != nil {
			return err
		}
		return setAttributesOfNode(c, dst, all)
	})
}
