#pragma once

#include <set>
#include <string>

namespace shoal {

// Gives the files of an export names that any system takes, also where letter case does not count.
class FileNames {
 public:
  // Each call gives another. model.json has the true name.
  std::string For(const std::string& name, const std::string& ending);

 private:
  std::set<std::string> taken_;
};

}  // namespace shoal
