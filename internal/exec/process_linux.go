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
		tree := family(cmd.Process)
		signalAll(tree, syscall.SIGTERM)
		force := time.AfterFunc(patience, func() { signalAll(tree, syscall.SIGKILL) })
		err = <-exited
		force.Stop()
		signalAll(tree, syscall.SIGKILL)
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

// family returns a process and its descendants. The program stays in ptxemu's process group, so that it can use the
// terminal, which rules out signalling the group.
func family(root *os.Process) []*os.Process {
	children := map[int][]int{}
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
			children[parent] = append(children[parent], pid)
		}
	}
	tree := []*os.Process{root}
	for i := 0; i < len(tree); i++ {
		for _, pid := range children[tree[i].Pid] {
			if child, err := os.FindProcess(pid); err == nil {
				tree = append(tree, child)
			}
		}
	}
	return tree
}
