// Bulk primitives for any backend: CUB's on the GPU, and the standard library's on the host.
//
// Each works in the order of its stream, never waits, takes a 64-bit count and can be captured in a graph. Inputs and
// outputs must not overlap. Including only the header that you need saves compile time.
#pragma once

#include <slabkit/kernels/primitives/copy.cuh>
#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/kernels/primitives/sort.cuh>
#include <slabkit/kernels/primitives/unique.cuh>
