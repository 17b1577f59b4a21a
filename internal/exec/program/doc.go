// Package program reaches into one process of the program under test: its memory, its mappings and its stacks.
// It works on Linux only.
package program
