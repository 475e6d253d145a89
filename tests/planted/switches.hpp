// Which planted bug is on. Only the patched copies of the headers include this.
#pragma once

#include <set>
#include <string_view>

namespace slabkit::planted {

inline std::string_view chosen;
/// Every bug whose place has been reached with none chosen.
inline std::set<std::string_view> reached;

inline bool is_on(std::string_view bug) {
  if (chosen.empty()) reached.insert(bug);
  return bug == chosen;
}

}  // namespace slabkit::planted
