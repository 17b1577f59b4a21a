package textures

import (
	"fmt"

	"github.com/ptxemu/ptxemu/internal/cuda/errcode"
	"github.com/ptxemu/ptxemu/internal/exec/api"
	"github.com/ptxemu/ptxemu/internal/isa/texture"
)

// A channelDesc is cudaChannelFormatDesc.
type channelDesc struct {
	bits [4]int32
	kind uint32
}

// A driverFormat is a CUarray_format and the number of channels, which follows it in every struct.
type driverFormat struct{ code, channels uint32 }

// A formatName is what the two APIs call a format.
type formatName struct {
	texture.Format
	runtime channelDesc
	driver  driverFormat
}

// Values of cudaChannelFormatKind.
const (
	noChannels          = 3
	lastKind            = 0x3f // no version of CUDA has more
	firstNormalisedKind = 5    // cudaChannelFormatKindUnsignedNormalized8X1
)

// Values of CUarray_format. Each of the integer ones is followed by those of 16 and 32 bits.
const (
	unsignedInt8Code    = 0x01
	signedInt8Code      = 0x08
	halfCode            = 0x10
	floatCode           = 0x20
	firstPackedCode     = 0x50 // from here on, most are of compressed, packed or video formats
	lastCode            = 0xff
	firstNormalisedCode = 0xc0 // CU_AD_FORMAT_UNORM_INT8X1; each normalised type has codes for 1, 2 and 4 channels
)

// formatNames lists every format that is supported. Both APIs, and resource views, number them in this order.
var formatNames = func() (all []formatName) {
	add := func(number texture.Number, bits uint8, code uint32, normalised bool) {
		for i, channels := range []uint8{1, 2, 4} {
			n := formatName{
				texture.Format{Number: number, Bits: bits, Channels: channels, Normalised: normalised},
				channelDesc{kind: uint32(number)}, driverFormat{code, uint32(channels)},
			}
			if normalised {
				n.driver.code += uint32(i)
				n.runtime.kind = firstNormalisedKind + n.driver.code - firstNormalisedCode
			}
			for c := range channels {
				n.runtime.bits[c] = int32(bits)
			}
			all = append(all, n)
		}
	}
	for i, bits := range []uint8{8, 16, 32} {
		add(texture.Unsigned, bits, unsignedInt8Code+uint32(i), false)
		add(texture.Signed, bits, signedInt8Code+uint32(i), false)
	}
	add(texture.Float, 16, halfCode, false)
	add(texture.Float, 32, floatCode, false)
	add(texture.Unsigned, 8, firstNormalisedCode, true)
	add(texture.Unsigned, 16, firstNormalisedCode+3, true)
	add(texture.Signed, 8, firstNormalisedCode+6, true)
	add(texture.Signed, 16, firstNormalisedCode+9, true)
	return all
}()

func findFormat(matches func(formatName) bool) (formatName, bool) {
	for _, n := range formatNames {
		if matches(n) {
			return n, true
		}
	}
	return formatName{}, false
}

func nameOf(f texture.Format) formatName {
	n, _ := findFormat(func(n formatName) bool { return n.Format == f })
	return n
}

func (d channelDesc) format(c *api.Call) (texture.Format, error) {
	n, ok := findFormat(func(n formatName) bool { return n.runtime == d })
	_, known := findFormat(func(n formatName) bool { return n.runtime.kind == d.kind })
	switch {
	case ok:
		return n.Format, nil
	case known || d.kind == noChannels || d.kind > lastKind:
		return n.Format, c.Misuse(errcode.InvalidChannels, "no format has channels of %v bits and kind %d: there are 1, 2 or 4, all alike", d.bits, d.kind)
	}
	return n.Format, c.Unsupported(fmt.Sprintf("the compressed, packed or video cudaChannelFormatKind %d", d.kind))
}

func (d driverFormat) format(c *api.Call) (texture.Format, error) {
	n, ok := findFormat(func(n formatName) bool { return n.driver == d })
	_, known := findFormat(func(n formatName) bool { return n.driver.code == d.code })
	switch {
	case ok:
		return n.Format, nil
	case known || d.code < firstPackedCode || d.code > lastCode:
		return n.Format, c.Misuse(errcode.InvalidValue, "CUarray_format %#x cannot have %d channels", d.code, d.channels)
	}
	return n.Format, c.Unsupported(fmt.Sprintf("the compressed, packed or video CUarray_format %#x", d.code))
}
