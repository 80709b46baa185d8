#include "platform/cpu_quota.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace fw::platform {
namespace {

constexpr std::string_view v2_mount = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

class CpuQuota : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_directory_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_directory_); }

  void write_file(const std::string& path, std::string_view text) const {
    const std::filesystem::path full_path = root_directory_ + path;
    std::filesystem::create_directories(full_path.parent_path());
    std::ofstream(full_path) << text;
  }

  void write_v1_quota(const std::string& directory, std::string_view quota, std::string_view period) const {
    write_file(directory + "/cpu.cfs_quota_us", quota);
    write_file(directory + "/cpu.cfs_period_us", period);
  }

  [[nodiscard]] std::optional<int> read_quota() const { return read_cpu_quota(root_directory_); }

 private:
  std::string root_directory_ = testing::TempDir() + "cpu_quota_XXXXXX";
};

TEST_F(CpuQuota, IsEmptyWithoutCgroups) { EXPECT_EQ(read_quota(), std::nullopt); }

TEST_F(CpuQuota, RoundsUpAndIgnoresInvalidValues) {
  write_file("/proc/self/cgroup", "0::/\n");
  write_file("/proc/self/mountinfo", v2_mount);
  const std::vector<std::pair<std::string_view, std::optional<int>>> cases{
      {"1000 100000\n", 1},   {"200000 100000\n", 2},
      {"200001 100000\n", 3}, {"9223372036854775807 1\n", INT32_MAX},
      {"max 100000\n", {}},   {"100000 0\n", {}},
      {"100000\n", {}},       {"", {}}};
  for (const auto& [text, expected] : cases) {
    write_file("/sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(read_quota(), expected) << text;
  }
}

TEST_F(CpuQuota, IsTheMinimumOverAllAncestors) {
  write_file("/proc/self/cgroup", "0::/pod/job:1/step\n");
  write_file("/proc/self/mountinfo", v2_mount);
  write_file("/sys/fs/cgroup/sibling/cpu.max", "100000 100000\n");
  write_file("/sys/fs/cgroup/pod/job:1/step/cpu.max", "800000 100000\n");
  EXPECT_EQ(read_quota(), 8);
  write_file("/sys/fs/cgroup/pod/job:1/cpu.max", "max 100000\n");
  write_file("/sys/fs/cgroup/pod/cpu.max", "150000 50000\n");
  write_file("/sys/fs/cgroup/cpu.max", "500000 100000\n");
  EXPECT_EQ(read_quota(), 3);
}

TEST_F(CpuQuota, FindsTheV1ControllerInAHybridHierarchy) {
  write_file("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/batch/job\n0::/\n");
  write_file("/proc/self/mountinfo",
             "1 0 0:1 / /groups/cpuset rw - cgroup cgroup rw,cpuset\n"
             "2 0 0:2 / /groups/cpu\\040time rw - cgroup cgroup rw,cpu,cpuacct\n"
             "3 0 0:3 / /groups/unified rw - cgroup2 cgroup2 rw\n");
  write_v1_quota("/groups/cpuset", "100000\n", "100000\n");
  write_v1_quota("/groups/cpu time/other", "100000\n", "100000\n");
  write_v1_quota("/groups/cpu time/batch/job", "-1\n", "100000\n");
  EXPECT_EQ(read_quota(), std::nullopt);
  write_v1_quota("/groups/cpu time/batch", "350000\n", "100000\n");
  EXPECT_EQ(read_quota(), 4);
}

TEST_F(CpuQuota, ResolvesTheCgroupAgainstTheRootOfTheMount) {
  write_file("/proc/self/mountinfo", "2 0 0:2 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n");
  write_v1_quota("/sys/fs/cgroup/cpu", "600000\n", "100000\n");
  write_v1_quota("/sys/fs/cgroup/cpu/inner", "200000\n", "100000\n");
  const std::vector<std::pair<std::string, std::optional<int>>> cases{
      {"/docker/abc", 6}, {"/docker/abc/inner", 2}, {"/docker/abcd", {}}, {"/", {}}};
  for (const auto& [cgroup, expected] : cases) {
    write_file("/proc/self/cgroup", "1:cpu:" + cgroup + "\n");
    EXPECT_EQ(read_quota(), expected) << cgroup;
  }
}

TEST_F(CpuQuota, IgnoresTheQuotaOfANamespaceThatTheProcessHasLeft) {
  write_file("/proc/self/cgroup", "0::/../other\n");
  write_file("/proc/self/mountinfo", v2_mount);
  write_file("/sys/fs/cgroup/cpu.max", "100000 100000\n");
  EXPECT_EQ(read_quota(), std::nullopt);
}

}  // namespace
}  // namespace fw::platform
