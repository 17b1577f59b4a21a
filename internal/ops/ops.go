// Package ops gathers the instruction families that are defined outside the engine.
// Whatever runs kernels imports it for its effect.
package ops

import (
	_ "github.com/ptxemu/ptxemu/internal/ops/async"  // asynchronous copies, mbarriers and clusters
	_ "github.com/ptxemu/ptxemu/internal/ops/matrix" // warp and warpgroup matrix instructions
	_ "github.com/ptxemu/ptxemu/internal/ops/tex"    // textures and surfaces
)
