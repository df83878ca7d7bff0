#include "factorloom/io/file.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <memory>

#include "factorloom/error.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

using Stream = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

// Follows symbolic links. The mode is 0 if the file does not exist.
struct stat get_file_status(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) status.st_mode = 0;
  return status;
}

// A device or a pipe cannot be replaced, so it is written in place.
bool is_special_file(mode_t mode) { return mode != 0 && !S_ISREG(mode) && !S_ISDIR(mode); }

// Writing through a symbolic link replaces its target and keeps the link.
std::string resolve_links(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

[[noreturn]] void fail_to_write(const std::string& path) {
  fail("cannot write {}: {}", path, std::strerror(errno));
}

}  // namespace

std::string read_file(const std::string& path) {
  const Stream stream(gzopen(path.c_str(), "rb"), gzclose);
  if (!stream) fail("cannot read {}: {}", path, std::strerror(errno));
  const struct stat status = get_file_status(path);
  const Index stored_size = S_ISREG(status.st_mode) ? status.st_size : 0;
  std::string bytes;
  Index size = 0;
  for (Index capacity = stored_size > 0 ? stored_size + 1 : 1 << 16;;
       capacity = std::min(2 * capacity, max_file_bytes + 1)) {
    require(std::max(size, stored_size) <= max_file_bytes, "{} is above the limit of {} GB", path,
            max_file_bytes >> 30);
    bytes.resize(capacity);
    size += static_cast<Index>(gzfread(bytes.data() + size, 1, capacity - size, stream.get()));
    if (size < capacity) break;
  }
  int error = Z_OK;
  gzerror(stream.get(), &error);
  if (error == Z_ERRNO) fail("cannot read {}: {}", path, std::strerror(errno));
  require(error == Z_OK, "{}: the gzip data is {}", path, error == Z_BUF_ERROR ? "truncated" : "damaged");
  bytes.resize(size);
  return bytes;
}

std::string read_text_file(const std::string& path) {
  std::string text = read_file(path);
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"),
          "{}:1: the file is UTF-16; save it as UTF-8", path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

void write_file(const std::string& path, std::string_view bytes) {
  write_file(path, [&](const auto& write) { write(bytes); });
}

void write_file(const std::string& path,
                const std::function<void(const std::function<void(std::string_view)>& write)>& produce) {
  require_writable(path);
  const mode_t mode = get_file_status(path).st_mode;
  const bool in_place = is_special_file(mode);
  static std::atomic<int> temporary_file_count = 0;
  const std::string target = in_place ? path : resolve_links(path);
  const std::string temporary_path =
      in_place ? path : fmt::format("{}.{}-{}.part", target, getpid(), temporary_file_count++);
  try {
    Stream stream(gzopen(temporary_path.c_str(), lower_case(path).ends_with(".gz") ? "wb" : "wbT"), gzclose);
    if (!stream) fail_to_write(path);
    if (S_ISREG(mode) && chmod(temporary_path.c_str(), mode & ALLPERMS) != 0) fail_to_write(path);
    produce([&](std::string_view chunk) {
      if (gzfwrite(chunk.data(), 1, chunk.size(), stream.get()) != chunk.size()) fail_to_write(path);
    });
    if (gzclose(stream.release()) != Z_OK) fail_to_write(path);
    if (!in_place && std::rename(temporary_path.c_str(), target.c_str()) != 0) fail_to_write(path);
  } catch (...) {
    if (!in_place) std::remove(temporary_path.c_str());
    throw;
  }
}

void require_writable(const std::string& path) {
  require(!path.empty(), "the name of the output file is empty");
  const mode_t mode = get_file_status(path).st_mode;
  require(!S_ISDIR(mode), "cannot write {}: it is a directory", path);
  if (mode != 0 && access(path.c_str(), W_OK) != 0) fail_to_write(path);
  if (is_special_file(mode)) return;
  const std::string target = resolve_links(path);
  const std::string directory = target.substr(0, target.rfind('/') + 1) + '.';
  if (access(directory.c_str(), W_OK) != 0) fail_to_write(path);
}

std::string get_file_extension(const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::size_t dot = name.rfind('.');
  return dot == 0 || dot == std::string::npos ? "" : name.substr(dot);
}

}  // namespace factorloom
