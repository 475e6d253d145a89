// What the rest of the harness, which is compiled once, knows of the backend that it is linked with.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <slabkit/experiments/harness/axis.hpp>

namespace slabkit::experiments::machine {

bool available();
/// The backend's name and the hardware's, for the results' context.
std::map<std::string, std::string> describe();
/// Axes that every experiment has on this backend.
std::vector<axis> axes();
/// Applies those axes.
void prepare(const point& at);

}  // namespace slabkit::experiments::machine
