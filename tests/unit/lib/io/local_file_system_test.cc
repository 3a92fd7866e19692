#include <filesystem>

#include "lib/base/random.h"
#include "lib/io/file_system.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class LocalFileSystemTest : public testing::Test {
 protected:
  ~LocalFileSystemTest() override { std::filesystem::remove_all(folder); }

  std::unique_ptr<FileWriter> Draft(const char* bytes) {
    auto writer = ValueOf(files.Create(path));
    EXPECT_THAT(writer->Append(bytes), IsOk());
    return writer;
  }

  FileSystem& files = LocalFileSystem();
  const std::string folder = testing::TempDir() + "shoal-" + std::to_string(Unguessable());
  const std::string path = folder + "/deep/file";
};

TEST_F(LocalFileSystemTest, AnUnpublishedFileLeavesNothing) {
  auto writer = Draft("half");
  EXPECT_TRUE(absl::IsNotFound(files.Open(path).status()));
  writer.reset();
  EXPECT_THAT(ValueOf(files.List(folder + "/deep")), IsEmpty());
}

TEST_F(LocalFileSystemTest, OnlyOneOfTwoExclusiveWritersWins) {
  auto loser = Draft("second");
  EXPECT_THAT(Draft("first")->Publish(IfExists::kFail), IsOk());
  EXPECT_TRUE(absl::IsAlreadyExists(loser->Publish(IfExists::kFail)));
  loser.reset();
  EXPECT_EQ(ValueOf(files.ReadAll(path)), "first");
  EXPECT_THAT(files.Replace(path, "third"), IsOk());
  EXPECT_EQ(ValueOf(files.ReadAll(path)), "third");
  EXPECT_THAT(ValueOf(files.List(folder + "/deep")), ElementsAre("file"));
}

}  // namespace
}  // namespace shoal
