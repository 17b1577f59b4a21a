package async

import "github.com/ptxemu/ptxemu/internal/engine"

var ranks = []string{"1d", "2d", "3d", "4d", "5d"}

func decodeTensor(d *engine.Decoder, _ direction, _ string) { d.Refuse("") }
