package api

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ptxemu/ptxemu/internal/cuda"
	"github.com/ptxemu/ptxemu/internal/cuda/device"
	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
)

// A visibility is the devices that a process sees, in the order of its ordinals, or why it sees none.
type visibility struct {
	devices []*cuda.Device
	err     error
}

type visibilityKey struct{}

// initialise reads CUDA_VISIBLE_DEVICES at the process's first call that needs a device, as the driver does: a
// program may set it until then. It returns the error of every such call in a process that sees no device.
func (c *Call) initialise() error {
	if c.visible == nil {
		stored, ok := c.Settings.Load(visibilityKey{})
		if !ok {
			// No lock is held here, since another thread may be calling CUDA from inside the dynamic loader.
			stored, _ = c.Settings.LoadOrStore(visibilityKey{}, c.readVisibility())
		}
		c.visible = stored.(*visibility)
	}
	if c.visible.err != nil && c.Entry.Library.ExplicitContext && c.Entry.Name != "cuInit" {
		return errcode.NotInitialized
	}
	return c.visible.err
}

func (c *Call) readVisibility() *visibility {
	c.Server.used.Store(true)
	all := c.System.Devices()
	setting, isSet := c.visibleDevicesSetting()
	if !isSet {
		return &visibility{devices: all}
	}
	devices, err := selectDevices(all, setting)
	if err != nil {
		c.Server.Note("a process saw no GPU, because it has CUDA_VISIBLE_DEVICES=%q and ptxemu emulates %d (see --devices)", setting, len(all))
	}
	return &visibility{devices, err}
}

// visibleDevicesSetting asks the process itself, since /proc has only the environment that it started with.
func (c *Call) visibleDevicesSetting() (setting string, isSet bool) {
	if c.conn == nil { // a launch that is not waiting for an answer
		return "", false
	}
	getter, err := c.Symbol("libcuda.so.1", "ptxemu_visible_devices")
	if err != nil || getter == 0 {
		return "", false
	}
	addr, err := c.Invoke(getter)
	if err != nil || addr == 0 {
		return "", false
	}
	text, err := c.ReadString(addr, MaxString)
	return string(text), err == nil
}

// What counts of an entry of CUDA_VISIBLE_DEVICES. The driver ignores whatever follows.
var (
	indexEntry = regexp.MustCompile(`^\s*\+?(\d+)`)
	uuidEntry  = regexp.MustCompile(`^GPU-([[:xdigit:]][-[:xdigit:]]*)`)
)

// selectDevices returns the devices that a value of CUDA_VISIBLE_DEVICES lists, either all by index or all by the
// start of a UUID. The list ends before its first invalid entry, and naming a device twice is an error.
func selectDevices(all []*cuda.Device, setting string) (selected []*cuda.Device, err error) {
	find := deviceByIndex
	if strings.HasPrefix(setting, "GPU-") {
		find = deviceByUUIDPrefix
	}
	for entry := range strings.SplitSeq(setting, ",") {
		d := find(all, entry)
		if d == nil {
			break
		}
		if slices.Contains(selected, d) {
			return nil, errcode.InvalidDevice
		}
		selected = append(selected, d)
	}
	if len(selected) == 0 {
		return nil, errcode.NoDevice
	}
	return selected, nil
}

func deviceByIndex(all []*cuda.Device, entry string) *cuda.Device {
	match := indexEntry.FindStringSubmatch(entry)
	if match == nil {
		return nil
	}
	index, err := strconv.Atoi(match[1])
	if err != nil || index >= len(all) {
		return nil
	}
	return all[index]
}

// deviceByUUIDPrefix returns the one device whose UUID starts as the entry does, or nil.
func deviceByUUIDPrefix(all []*cuda.Device, entry string) (found *cuda.Device) {
	match := uuidEntry.FindStringSubmatch(entry)
	if match == nil {
		return nil
	}
	prefix := strings.ToLower(strings.ReplaceAll(match[1], "-", ""))
	for _, d := range all {
		uuid := d.UUID()
		if !strings.HasPrefix(hex.EncodeToString(uuid[:]), prefix) {
			continue
		}
		if found != nil {
			return nil
		}
		found = d
	}
	return found
}

// Devices returns the devices that the process sees, in the order of its ordinals.
func (c *Call) Devices() []*cuda.Device {
	if c.initialise() != nil {
		return nil
	}
	return c.visible.devices
}

// DeviceAt returns the device that the process knows by an ordinal.
func (c *Call) DeviceAt(ordinal int32) (*cuda.Device, error) {
	devices := c.Devices()
	if ordinal < 0 || int(ordinal) >= len(devices) {
		return nil, &errcode.Error{Code: errcode.InvalidDevice, Cause: fmt.Errorf("there is no device %d: the process sees %d", ordinal, len(devices))}
	}
	return devices[ordinal], nil
}

// OrdinalOf returns the number by which the process knows a device, or -1 if it does not see it.
func (c *Call) OrdinalOf(d *cuda.Device) int32 { return int32(slices.Index(c.Devices(), d)) }

// A Device is a parameter that gives a device by its ordinal.
type Device struct{ device.View }

// Decode finds the device.
func (p *Device) Decode(c *Call, ordinal uint64) error {
	if c.runsCallbacks {
		return c.refuseInCallback()
	}
	d, err := c.DeviceAt(int32(ordinal))
	p.View = c.Host.View(d)
	return err
}

// UUID returns a device's UUID as nvidia-smi prints it and CUDA_VISIBLE_DEVICES takes it.
func UUID(d *cuda.Device) string {
	u := d.UUID()
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}
