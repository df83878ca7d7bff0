#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "factorloom/shape.hpp"

namespace factorloom {

/// The size limit of an input file after decompression.
inline constexpr Index max_file_bytes = Index{4} << 30;

/// Returns the contents of a file, decompressed if it is gzipped. Errors include `path`.
std::string read_file(const std::string& path);
/// Does the same, removes a UTF-8 byte-order mark, and rejects UTF-16.
std::string read_text_file(const std::string& path);

/// Writes a file atomically, gzipped if `path` ends in ".gz".
void write_file(const std::string& path, std::string_view bytes);
/// Does the same for contents that `produce` passes to `write` in chunks.
void write_file(const std::string& path,
                const std::function<void(const std::function<void(std::string_view)>& write)>& produce);
/// Throws if the directory of `path` is missing or permission is denied. Call it before a long computation.
void require_writable(const std::string& path);

/// Returns the lowercase extension with its dot, ignoring a final ".gz": "a/Asia.BIF.gz" gives ".bif".
std::string get_file_extension(const std::string& path);

}  // namespace factorloom
