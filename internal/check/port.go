package check

// A Port is a point in a kernel's run at which its dependents may start, numbered as a graph's edge data numbers them.
type Port uint8

// The ports.
const (
	AtEnd     Port = iota
	AtTrigger      // every block has run griddepcontrol.launch_dependents, or has ended
	AtStart        // every block has begun
	Ports
)
