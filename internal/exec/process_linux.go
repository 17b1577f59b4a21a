package exec

import (
	"bytes"
	"context"
	"fmt"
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
func supervise(ctx context.Context, cmd *exec.Cmd) (syscall.WaitStatus, error) {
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
		family := signalFamily([]*os.Process{cmd.Process}, syscall.SIGTERM)
		force := time.AfterFunc(patience, func() { signalFamily(family, syscall.SIGKILL) })
		err = <-exited
		force.Stop()
		signalFamily(family, syscall.SIGKILL)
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

// parents returns the id of each process's parent.
func parents() map[int]int {
	parentOf := map[int]int{}
	folders, _ := os.ReadDir("/proc")
	for _, folder := range folders {
		pid, notNumber := strconv.Atoi(folder.Name())
		stat, err := os.ReadFile("/proc/" + folder.Name() + "/stat")
		if notNumber != nil || err != nil {
			continue
		}
		var state string
		var parent int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err == nil {
			parentOf[pid] = parent
		}
	}
	return parentOf
}
