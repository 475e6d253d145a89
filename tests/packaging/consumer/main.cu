#include "round_trip.cuh"

int main() { return consumer::round_trip() ? 0 : 1; }
