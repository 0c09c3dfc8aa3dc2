// Package shapes tests on real Slurm that tasks of many shapes are measured whole, and succeed at the advised resources.
package shapes
