// Package vendors recognises programs that need NVIDIA's own code, which cannot run without NVIDIA's driver,
// and says what to do about it.
package vendors

import (
	"debug/elf"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// libraries names NVIDIA's GPU libraries, by the start of their file names.
var libraries = [][2]string{
	{"libcublas", "cuBLAS"}, {"libnvblas", "cuBLAS"}, {"libcudnn", "cuDNN"}, {"libcufft", "cuFFT"}, {"libcurand", "cuRAND"},
	{"libcusolver", "cuSOLVER"}, {"libcusparse", "cuSPARSE"}, {"libcutensor", "cuTENSOR"}, {"libcudss", "cuDSS"},
	{"libnccl", "NCCL"}, {"libnpp", "NPP"}, {"libnvjpeg", "nvJPEG"}, {"libnvinfer", "TensorRT"}, {"libcupti", "CUPTI"},
	{"libcufile", "cuFile"}, {"libnvshmem", "NVSHMEM"},
}

// Refuse returns the error for a user of a file, if that is one of NVIDIA's libraries.
func Refuse(user, file string) error {
	for _, library := range libraries {
		if strings.HasPrefix(filepath.Base(file), library[0]) {
			return fmt.Errorf("%s needs %s, which has no PTX that ptxemu can run: leave out the tests that call it, "+
				"or build them with a kernel of your own in its place", user, library[1])
		}
	}
	return nil
}

// Needed returns an error that names the first of NVIDIA's libraries that an executable is linked with, if any.
func Needed(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return nil // a script needs none
	}
	defer func() { _ = file.Close() }()
	needed, _ := file.ImportedLibraries()
	for _, library := range needed {
		if err := Refuse(filepath.Base(path), library); err != nil {
			return err
		}
	}
	return nil
}

// Explain says why the code on a stack, given as its files from the innermost, asks for the driver's private tables.
// It returns nil for NVIDIA's compilers, which only look for a cache there, and work without one.
func Explain(stack []string) error {
	if len(stack) == 0 {
		return errors.New("cuGetExportTable is not supported")
	}
	for _, file := range stack {
		if err := Refuse("the program", file); err != nil {
			return err
		}
	}
	name := filepath.Base(stack[0])
	for _, compiler := range []string{"libnvrtc", "libnvJitLink", "libnvvm"} {
		if strings.HasPrefix(name, compiler) {
			return nil
		}
	}
	if strings.HasPrefix(name, "libcudart") {
		return fmt.Errorf("the program loads NVIDIA's own runtime from %s: have it load the library by its name alone, "+
			"such as libcudart.so.13", stack[0])
	}
	return fmt.Errorf("%s has the CUDA runtime linked statically: rebuild it with NVCC_APPEND_FLAGS='-cudart shared' "+
		"(in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)", name)
}
