// Checks the manual against the code. The check of a block depends on its language and the comment above it:
//
//   cpp, cmake   FILE             it is an excerpt of that file, which CI builds
//   sh           none             it runs in a scratch directory, on the files of inputs.hpp
//   sh           FILE             it builds or installs, and each line occurs in that script, which CI runs
//   sh           not run: REASON  nothing
//   console      none             its commands run, and print what it shows
//   csv, json    COMMAND          it is saved as block.csv or block.json, and the command reads it
#include <filesystem>

#include "factorloom/text.hpp"
#include "inputs.hpp"

using namespace factorloom;
namespace fs = std::filesystem;

namespace {

fs::path get_root_directory() { return get_case_path("../.."); }

std::vector<fs::path> list_pages() {
  std::vector<fs::path> paths{get_root_directory() / "README.md"};
  for (const auto& entry : fs::directory_iterator(get_root_directory() / "docs")) {
    if (entry.path().extension() == ".md") paths.push_back(entry.path());
  }
  return paths;
}

struct CodeBlock {
  std::string location;
  std::string language;
  std::string comment;  // on the preceding line
  std::string text;

  bool is_excerpt() const { return language == "cpp" || language == "cmake"; }
  bool is_in_script() const { return language == "sh" && !comment.empty() && !is_exempt(); }
  bool is_exempt() const { return language == "sh" && comment.starts_with("not run: "); }
};

std::vector<CodeBlock> parse_code_blocks(const fs::path& page) {
  const std::string text = read_file(page);
  const std::vector<std::string_view> lines = split(text, '\n');
  std::vector<CodeBlock> blocks;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (!lines[i].starts_with("```")) continue;
    CodeBlock& block = blocks.emplace_back(fmt::format("{}:{}", page.filename().string(), i + 1),
                                           std::string(lines[i].substr(3)));
    if (const std::string_view previous_line = lines[i - 1]; previous_line.starts_with("<!--"))
      block.comment = trim(previous_line.substr(4, previous_line.find("-->") - 4));
    while (lines.at(++i) != "```") block.text.append(lines[i]).append("\n");
  }
  return blocks;
}

std::string remove_whitespace(std::string_view text) {
  std::string result(text);
  std::erase_if(result, [](char c) { return c == ' ' || c == '\n'; });
  return result;
}

bool file_contains(const std::string& name, std::string_view text) {
  return remove_whitespace(read_file(get_root_directory() / name)).find(remove_whitespace(text)) !=
         std::string::npos;
}

// Returns the output of the commands, each of which must succeed.
std::string run_commands(const fs::path& directory, std::string_view commands) {
  const std::string script = write_scratch_file(
      "block.sh", fmt::format("cd '{}'\nPATH='{}':$PATH\n{}", directory.string(), PROGRAM_FOLDER, commands));
  const std::string log = get_scratch_path("block.log");
  const int status = std::system(fmt::format("bash -e -o pipefail '{}' >'{}' 2>&1", script, log).c_str());
  std::string output = read_file(log);
  CHECK_MESSAGE(status == 0, commands, output);
  return output;
}

// Lines that start with "$ " are commands. The others are their output, in which "..." matches any lines.
void check_transcript(const fs::path& directory, std::string_view transcript) {
  std::string commands;
  for (const std::string_view line : split(transcript, '\n')) {
    if (line.starts_with("$ ")) commands.append(line.substr(2)).append("\n");
  }
  const std::string output = run_commands(directory, commands);
  const std::vector<std::string_view> printed = split(output, '\n');
  auto next = printed.begin();
  bool may_skip = false;
  for (const std::string_view line : split(transcript, '\n')) {
    if (line.starts_with("$ ") || (line == "..." && (may_skip = true))) continue;
    if (std::exchange(may_skip, false)) next = std::find(next, printed.end(), line);
    REQUIRE_MESSAGE((next != printed.end() && *next++ == line), "expected '", line, "' in\n", output);
  }
}

}  // namespace

TEST_CASE("Manual: C++, CMake and build commands are excerpts of the files that they name") {
  for (const auto& page : list_pages()) {
    for (const CodeBlock& block : parse_code_blocks(page)) {
      INFO(block.location);
      if (block.is_excerpt()) CHECK(file_contains(block.comment, block.text));
      if (!block.is_in_script()) continue;
      for (const std::string_view line : split(block.text, '\n'))
        CHECK_MESSAGE(file_contains(block.comment, line.substr(0, line.find(" #"))), line);
    }
  }
}

TEST_CASE("Manual: commands succeed, and sample files load") {
  const fs::path inputs = get_scratch_path("inputs");
  write_inputs(inputs);
  for (const auto& page : list_pages()) {
    const fs::path directory = get_scratch_path(page.stem().string());
    fs::copy(inputs, directory, fs::copy_options::recursive);
    for (const CodeBlock& block : parse_code_blocks(page)) {
      INFO(block.location);
      if (block.is_excerpt() || block.is_in_script() || block.is_exempt()) continue;
      if (block.language == "sh") {
        run_commands(directory, block.text);
      } else if (block.language == "console") {
        check_transcript(directory, block.text);
      } else {
        const std::string name = fmt::format("block.{}", block.language);
        REQUIRE_MESSAGE((!block.language.empty() && block.comment.find(name) != std::string::npos),
                        "a sample file needs its language, and a comment with the command that reads it");
        write_file(directory / name, block.text);
        run_commands(directory, block.comment);
      }
    }
  }
}

TEST_CASE("Manual: every link has a target") {
  for (const auto& page : list_pages()) {
    const std::string text = read_file(page);
    for (std::size_t offset = text.find("]("); offset != std::string::npos;
         offset = text.find("](", offset + 1)) {
      const std::string target = text.substr(offset + 2, text.find_first_of("#)", offset) - offset - 2);
      if (target.find(' ') != std::string::npos) continue;  // the parameters of a lambda
      INFO(page.filename().string(), " links to ", target);
      CHECK((target.starts_with("http") || fs::exists(page.parent_path() / target)));
    }
  }
}

TEST_CASE("Manual: the benchmark tables are those of the records") {
  run_commands(get_root_directory() / "tests/bench",
               "python3 -B -m doctest report.py\npython3 -B report.py --check");
}
