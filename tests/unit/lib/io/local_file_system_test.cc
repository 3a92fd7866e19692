#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include "lib/base/random.h"
#include "lib/io/file_system.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"

namespace {
thread_local int write_back_error = 0;
}  // namespace

// Takes the place of the C library's, since no test can make a real disk fail.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sync_file_range(int /*file*/, off64_t /*from*/, off64_t /*size*/, unsigned /*how*/) {
  errno = write_back_error;
  return errno == 0 ? 0 : -1;
}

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

TEST_F(LocalFileSystemTest, ALargeFileGoesToTheDiskWhileItIsWritten) {
  const std::string large(16 << 20, 'x');
  auto writer = Draft("");
  write_back_error = ENOSYS;  // Then fsync does it all.
  EXPECT_THAT(writer->Append(large), IsOk());
  write_back_error = ENOSPC;
  EXPECT_THAT(writer->Append("a little more"), IsOk());
  EXPECT_THAT(writer->Append(large), FailsWith("No space left"));
  write_back_error = 0;
}

}  // namespace
}  // namespace shoal
