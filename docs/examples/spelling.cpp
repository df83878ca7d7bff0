// Corrects mistyped letters with a dictionary (Debian's wamerican) as one factor. Letter strings that are not
// in it stay possible at a cost, so that an unknown name survives.
#include <algorithm>
#include <fstream>

#include "factorloom/factorloom.hpp"
#include "factorloom/factors/sparse_pattern.hpp"

using namespace factorloom;

constexpr Label letters = 26;

SparsePattern read_dictionary(std::size_t length) {
  std::ifstream file("/usr/share/dict/american-english");
  require(file.good(), "this example needs the word list of the package wamerican");
  std::vector<Pattern> words;
  for (std::string word; file >> word;) {
    if (word.size() != length || !std::ranges::all_of(word, [](char c) { return c >= 'a' && c <= 'z'; }))
      continue;
    words.emplace_back();
    for (const char letter : word) words.back().labels.push_back(letter - 'a');
  }
  return sparse_pattern(words, 9);
}

/// A key adjacent to the intended one costs less than any other.
double get_typo_cost(char intended, char typed) {
  constexpr std::string_view keys = "qwertyuiop asdfghjkl zxcvbnm";
  if (intended == typed) return 0;
  return keys.find(intended) + 1 == keys.find(typed) || keys.find(typed) + 1 == keys.find(intended) ? 3 : 6;
}

std::string correct_word(std::string typed) {
  std::vector<double> energies;
  for (const char letter : typed) {
    for (char intended = 'a'; intended <= 'z'; ++intended)
      energies.push_back(get_typo_cost(intended, letter));
  }
  Model model;
  const Block word = model.add_block(std::ssize(typed), letters);
  model.set_unaries(word, energies);
  model.add(whole(word), read_dictionary(typed.size()));
  const Result result = solve(model, "tree_bp");
  std::ranges::transform(result.labels, typed.begin(), [](Label letter) { return 'a' + letter; });
  return typed;
}

int main() {
  const std::pair<std::string, std::string> cases[] = {{"infersnce", "inference"},
                                                       {"ptobabiloty", "probability"},
                                                       {"mesaage", "message"},
                                                       {"factorloom", "factorloom"}};
  int error_count = 0;
  for (const auto& [typed, intended] : cases) {
    const std::string corrected = correct_word(typed);
    fmt::print("{} -> {}\n", typed, corrected);
    error_count += corrected != intended;
  }
  return error_count;
}
