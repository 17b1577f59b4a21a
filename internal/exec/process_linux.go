package exec

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// patience is how long a process has to end by itself before ptxemu says or does something about it.
const patience = 2 * time.Second

// supervise runs cmd to its end. When ctx ends first, so do the program and all that it started.
// mark is some text of its environment that no other process has, by which orphans are known.
func supervise(ctx context.Context, cmd *exec.Cmd, mark string) (syscall.WaitStatus, error) {
	// The kernel sends the death signal when the thread that started the program ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var err error
	select {
	case err = <-exited:
	case <-ctx.Done():
		family := signalFamily(append(marked(mark, cmd.Process.Pid), cmd.Process), syscall.SIGTERM)
		force := time.AfterFunc(patience, func() { signalFamily(family, syscall.SIGKILL) })
		err = <-exited
		force.Stop()
		signalFamily(append(marked(mark, cmd.Process.Pid), family...), syscall.SIGKILL)
	}
	if cmd.ProcessState == nil {
		return 0, err
	}
	return cmd.ProcessState.Sys().(syscall.WaitStatus), nil
}

func signalAll(processes []*os.Process, signal os.Signal) {
	for _, p := range processes {
		_ = p.Signal(signal) // it may have ended already
	}
}

// signalFamily signals processes and their descendants, and returns them all. Each is held still while its children
// are looked for, so that none is born unseen. The program stays in ptxemu's process group, so that it can use the
// terminal, which rules out signalling the group.
func signalFamily(generation []*os.Process, signal os.Signal) (family []*os.Process) {
	seen := map[int]bool{}
	for len(generation) > 0 {
		for _, p := range generation {
			if p.Signal(syscall.SIGSTOP) == nil { // or else it has ended, and its id may be another's
				family, seen[p.Pid] = append(family, p), true
			}
		}
		generation = nil
		for pid, parent := range parents() {
			if seen[parent] && !seen[pid] {
				child, _ := os.FindProcess(pid) // never fails on Unix
				generation, seen[pid] = append(generation, child), true
			}
		}
	}
	signalAll(family, signal)
	signalAll(family, syscall.SIGCONT)
	return family
}

// eachProcess yields the contents of a file of /proc for every process that lets it be read.
func eachProcess(file string) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		folders, _ := os.ReadDir("/proc")
		for _, folder := range folders {
			pid, err := strconv.Atoi(folder.Name())
			if err != nil {
				continue
			}
			if text, err := os.ReadFile("/proc/" + folder.Name() + "/" + file); err == nil && !yield(pid, text) {
				return
			}
		}
	}
}

// marked returns the processes, but for one, whose environment holds mark.
func marked(mark string, except int) (found []*os.Process) {
	for pid, environ := range eachProcess("environ") {
		if pid != except && bytes.Contains(environ, []byte(mark)) {
			p, _ := os.FindProcess(pid)
			found = append(found, p)
		}
	}
	return found
}

// parents returns the id of each process's parent.
func parents() map[int]int {
	parentOf := map[int]int{}
	for pid, stat := range eachProcess("stat") {
		var state string
		var parent int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err == nil {
			parentOf[pid] = parent
		}
	}
	return parentOf
}
