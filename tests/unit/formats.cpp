#include <sys/mman.h>
#include <sys/resource.h>

#include "../fuzz/readers.hpp"
#include "factorloom/factorloom.hpp"
#include "factorloom/factors/sparse_pattern.hpp"
#include "factorloom/testing/families.hpp"
#include "support.hpp"

using namespace factorloom;

namespace {

void check_same_energies(const Model& model, const Model& copy) {
  const std::vector<Label> counts = model.label_counts();
  REQUIRE(copy.label_counts() == counts);
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<Label> labels = counts;
    for (Label& label : labels) label = random.below(label);
    const double energy = model.energy(labels);
    CHECK((copy.energy(labels) == energy || copy.energy(labels) == doctest::Approx(energy).epsilon(1e-9)));
  }
}

Model check_round_trip(const Model& model, const std::string& name) {
  CAPTURE(name);
  Model copy = parse_model(format_model(model, name), name);
  check_same_energies(model, copy);
  return copy;
}

Model make_unary_model(const std::vector<double>& energies) {
  Model model;
  model.add_table({model.add_variable(std::ssize(energies))}, energies);
  return model;
}

std::string repeat(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

// Makes large allocations fail during its lifetime. The address sanitizer needs its address space.
class AddressSpaceLimit {
 public:
  AddressSpaceLimit() {
    getrlimit(RLIMIT_AS, &previous_);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__clang__)
    // Raises the limit until `headroom` bytes can be mapped.
    constexpr std::size_t headroom = 100 << 20;
    void* probe = MAP_FAILED;
    for (rlimit limit{headroom, previous_.rlim_max}; probe == MAP_FAILED; limit.rlim_cur += headroom / 16) {
      REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
      probe = mmap(nullptr, headroom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    munmap(probe, headroom);
    CHECK_THROWS_AS(write_scratch_file("large", std::string(2 * headroom, ' ')), std::bad_alloc);
#endif
  }
  AddressSpaceLimit(const AddressSpaceLimit&) = delete;
  AddressSpaceLimit& operator=(const AddressSpaceLimit&) = delete;
  ~AddressSpaceLimit() { setrlimit(RLIMIT_AS, &previous_); }

 private:
  rlimit previous_{};
};

}  // namespace

TEST_CASE("Network formats: XMLBIF, Hugin and libDAI files of one network have equal energies") {
  const Model xml = read_model(get_case_path("quirks.xml"));
  CHECK(xml.energy(std::vector{0, 1, 1}) == doctest::Approx(-std::log(0.75 * 0.3 * 0.3)));
  CHECK(xml.energy(std::vector{1, 2, 0}) == doctest::Approx(-std::log(0.25 * 0.2 * 0.05)));
  CHECK(xml.energy(std::vector{0, 0, 1}) == infinity);
  CHECK(std::ranges::equal(xml.label_names(1), std::vector<std::string>{"off", "<low>", "a & b"}));
  const Model net = read_model(get_case_path("quirks.net"));
  check_same_energies(xml, net);
  CHECK(net.name(2) == "wet-grass");
  const Model fg = read_model(get_case_path("quirks.fg"));
  check_same_energies(xml, fg);
  CHECK(fg.find_variable("10") == 1);

  for (const std::string name : {"m.bif", "m.xml", "m.net"}) {
    check_round_trip(fg, name);
    check_round_trip(check_round_trip(xml, "m.uai"), name);
    const Model copy = check_round_trip(xml, name);
    CHECK(copy.name(2) == "wet-grass");
    CHECK(std::ranges::equal(copy.label_names(1), xml.label_names(1)));
  }
  CHECK(format_model(xml, "m.bif").find("(yes, \"a & b\") 0.05, 0.95;") != std::string::npos);
}

TEST_CASE("WCSP: tuples, shared functions and formulas have the expected costs") {
  const Model model = read_model(get_case_path("quirks.wcsp"));
  // In the order of the file's functions.
  CHECK(model.energy(std::vector{0, 1, 2, 1}) == 7 + 0 + 0 + 1 + 2 + 0 + 1 + 0 + 0 + 0 + 11);
  CHECK(model.energy(std::vector{2, 2, 2, 2}) == 7 + 4 + 30 + 30 + 1 + 1 + 1 + 9 + 60 + 100 + 33);
  CHECK(model.energy(std::vector{2, 1, 0, 0}) == infinity);
  CHECK(model.energy(std::vector{0, 1, 2, 2}) == infinity);
  check_round_trip(model, "m.wcsp");

  // A clause on 100 variables stays sparse.
  std::string clause = "c 100 2 1 9 " + repeat("2 ", 100) + "100";
  for (int v = 0; v < 100; ++v) clause += fmt::format(" {}", v);
  const Model copy =
      check_round_trip(parse_model(clause + " 0 1" + repeat(" 1", 100) + " 5", "m.wcsp"), "m.wcsp");
  CHECK(copy.energy(std::vector(100, 1)) == 5);
  CHECK(parse_model("c 1 2 1 9007199254740993 2 1 0 9007199254740992 0", "m.wcsp").energy(std::vector{0}) ==
        0x1p53);
}

TEST_CASE("WCSP: the upper bound applies to the total cost") {
  // The four labelings cost 5, 6, 7 and 8.
  const auto solve_with_bound = [](int bound, const Query& query) {
    const auto [model, upper_bound] = read_model_file(
        write_scratch_file("m.wcsp", fmt::format("p 2 2 2 {} 2 2 1 0 2 1 1 3 1 1 3 1 1 5", bound)));
    return below_upper_bound(solve(model, query), query.task, upper_bound);
  };
  CHECK(solve_with_bound(6, {}).energy == 5);
  CHECK(solve_with_bound(5, {}).status == Status::infeasible);
  CHECK(solve_with_bound(6, {.evidence = {{0, 1}}}).status == Status::infeasible);
  CHECK(solve_with_bound(7, {.task = Task::m_best, .count = 4}).labelings.size() == 2);
  CHECK(std::ranges::equal(solve_with_bound(7, {.task = Task::min_marginals}).min_marginals.flat(),
                           std::vector{5.0, 6.0, 5.0, infinity}));
  const Result unproven = below_upper_bound(
      {.status = Status::approximate, .labels = {0}, .energy = 9, .lower_bound = 4}, Task::map, 5);
  CHECK((unproven.status == Status::unknown && unproven.labels.empty()));
  CHECK(unproven.message.contains("upper bound of 5"));
}

TEST_CASE("OpenGM: every function type has the expected energy") {
  const Model model = from_opengm_arrays(fuzz::parse_arrays(read_file(get_case_path("opengm_arrays.txt"))));
  CHECK(model.energy(std::vector{0, 0, 3}) ==
        doctest::Approx(1 + 30 + 1.5 + 6 + 2.25 + 10 + 1 + 0.1 + 200 + 1000 + 0.02).epsilon(1e-12));
  CHECK(model.energy(std::vector{1, 2, 0}) ==
        doctest::Approx(6 + 20 + 1 + 6 + 1 + 8 - 1 + 0.1 + 200 + 1000 + 0.01).epsilon(1e-12));
  CHECK(model.energy(std::vector{0, 2, 2}) ==
        doctest::Approx(5 + 10 - 1 + 0.1 + 200 + 1000 + 0.04).epsilon(1e-12));
  const auto count_distances = [](const Model& m) {
    return std::ranges::count_if(m.groups(),
                                 [](const Group& g) { return g.potential->as<DistanceCost>() != nullptr; });
  };
  CHECK(count_distances(model) == 5);
  if (!supports_hdf5()) return;
  CHECK(count_distances(check_round_trip(model, "m.h5")) == 5);
  CHECK_FAILS("truncated", parse_model(format_model(model, "m.h5").substr(0, 3000), "m.h5"));
  CHECK_FAILS("not an HDF5 file", parse_model("MARKOV", "m.h5"));
}

TEST_CASE("Writers: every model family keeps its energies or is rejected") {
  for (const std::string name : {"m.uai", "m.LG", "m.fg", "m.wcsp", "m.h5"}) {
    if (name == "m.h5" && !supports_hdf5()) continue;
    int written_count = 0;
    for (const testing::Family& family : testing::builtin_families()) {
      for (int seed = 0; seed < 6; ++seed) {
        CAPTURE(family.name);
        CAPTURE(seed);
        Random random(seed);
        const Model model = family.make(random);
        try {
          check_round_trip(model, name);
          ++written_count;
        } catch (const Error& error) {
          CHECK(std::string_view(error.what()).starts_with("cannot write"));
          CHECK((name != "m.LG" && name != "m.h5"));
        }
      }
    }
    CHECK(written_count > 0);
  }
}

TEST_CASE("Writers: a model that the format cannot represent is rejected") {
  for (const std::string name : {"m.uai", "m.fg"}) {
    CHECK_FAILS("energy 800", format_model(make_unary_model({0, 800}), name));
    CHECK_FAILS("energy -800", format_model(make_unary_model({0, -800}), name));
  }
  CHECK_FAILS("energy 0.5", format_model(make_unary_model({0, 0.5}), "m.wcsp"));
  CHECK_FAILS("energy -1", format_model(make_unary_model({0, -1}), "m.wcsp"));
  CHECK_FAILS("less than 2^53", format_model(make_unary_model({0, 1e16}), "m.wcsp"));
  CHECK_FAILS("forbidden", format_model(make_unary_model({0, 1e301}), "m.LG"));

  Model cycle;
  cycle.add(listed(2, {cycle.add_variable(2), cycle.add_variable(2), 1, 0}),
            Table({2, 2}, std::vector(4, std::log(2))));
  Model quoted;
  quoted.add_table({quoted.add_variable("a \"b\"\n\\N&lt;", 1)}, {0});
  for (const std::string name : {"m.bif", "m.xml", "m.net"}) {
    CHECK_FAILS("sums to 2", format_model(make_unary_model({0, 0}), name));
    CHECK_FAILS("cycle", format_model(cycle, name));
    CHECK_FAILS("cannot hold the name", format_model(quoted, name));
  }
  CHECK(format_model(quoted, "m.dot") == "digraph model {\n  v0 [label=\"a \\\"b\\\" \\\\N&amp;lt;\"];\n}\n");
}

TEST_CASE("Evidence: spreadsheet dialects give the same observations") {
  const Model model = read_model(get_case_path("quirks.xml"));
  for (const std::string_view text :
       {"sep=;\r\nrain;yes\r\nhose;off\r\n", "State,Variable\nyes,rain\noff,hose\n", "rain\tyes\rhose off\r",
        " # a,\"comment\nrain=\"yes\"\n\n\"hose\" = off\n", "\"rain\",,\"yes\",\n\those;off\n"})
    CHECK(read_evidence(write_scratch_file("e.csv", text), model) == Evidence{{0, 1}, {1, 0}});
  CHECK(read_evidence(write_scratch_file("e.txt", "1=\"a & b\"\n"), model) == Evidence{{1, 2}});
  // Long files look names up in an index.
  const Evidence many = read_evidence(write_scratch_file("e.csv", repeat("RAIN,yes\n2=no\n", 10)), model);
  CHECK(Evidence(many.end() - 2, many.end()) == Evidence{{0, 1}, {2, 0}});
}

TEST_CASE("Evidence: misspelled or ambiguous input is rejected") {
  Model model;
  model.add_variable("smoker", {"State0", "State1"});
  model.add_variable("a;b", {"valued", "ignored"});
  const auto read = [&](std::string_view text) {
    return read_evidence(write_scratch_file("e.txt", text), model);
  };
  CHECK_FAILS("e.txt:1: unknown variable 'smokr'", read("smokr,State1\n"));
  CHECK_FAILS("e.txt:2: unknown variable 'ab'", read("smoker,State1\nab,valued\n"));
  CHECK_FAILS("two numbers on each line", read("1 1\n0 1\n"));
  CHECK(read("Node,Value\n\"a;b\",ignored\n") == Evidence{{1, 1}});
}

TEST_CASE("write_file: replacing a file keeps its permissions and symbolic links") {
  namespace fs = std::filesystem;
  const std::string path = write_scratch_file("private", "old");
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink(path, get_scratch_path("link"));
  write_file(get_scratch_path("link"), "new");
  CHECK(read_file(path) == "new");
  CHECK(fs::status(path).permissions() == fs::perms::owner_all);
  CHECK_FAILS("Not a directory", require_writable(path + "/below"));
  CHECK_FAILS("it is a directory", require_writable(get_scratch_path("")));
}

TEST_CASE("get_file_extension: ignores letter case, directories and a final .gz") {
  CHECK(get_file_extension("a.b/Asia.BIF.Gz") == ".bif");
  for (const std::string path : {"a.b/model", "a/.hidden", "model.gz", ""})
    CHECK(get_file_extension(path).empty());
}

TEST_CASE("DOT: networks are directed, and high-arity factors are nodes") {
  CHECK(format_model(read_model(get_case_path("quirks.xml")), "m.dot")
            .ends_with("  v0 -> v2;\n  v1 -> v2;\n}\n"));
  Model model;
  model.add(whole(model.add_block(3, 2)), sparse_pattern({{{0, 0, 0}, 1}}));
  model.add({0, 2}, potts());
  CHECK(format_model(model, "m.gv")
            .ends_with("  f0 [shape=box, label=\"sparse pattern\"];\n  f0 -- {v0 v1 v2};\n  v0 -- v2 "
                       "[tooltip=\"Potts\"];\n}\n"));
}

TEST_CASE("Readers: errors give the file, line and cause") {
  const std::string node = "node a { states = (\"x\" \"y\"); }\n";
  CHECK_FAILS("m.net:2: wrong table size", parse_model(node + "potential (a) { data = (1 2 3); }", "m.net"));
  CHECK_FAILS("m.net:2: expected a probability",
              parse_model(node + "potential (a) { data = (0,5); }", "m.net"));
  CHECK_FAILS("m.net:2: unknown node 'b'", parse_model(node + "potential (a | b) { }", "m.net"));
  CHECK_FAILS("m.net:2: only discrete", parse_model(node + "utility u { }", "m.net"));
  CHECK_FAILS("truncated", parse_model(node, "m.net"));
  const std::string head = "<BIF><NETWORK><VARIABLE><NAME>a</NAME><OUTCOME>x</OUTCOME></VARIABLE>\n";
  CHECK_FAILS("m.xml:2: invalid XML", parse_model(head + "<DEFINITION>", "m.xml"));
  CHECK_FAILS("m.xml:3: wrong table size",
              parse_model(head + "<DEFINITION><FOR>a</FOR>\n<TABLE>1 2</TABLE></DEFINITION></NETWORK></BIF>",
                          "m.xml"));
  CHECK_FAILS("m.fg:2: variable 0 has 3 states here", parse_model("2 1 0 2 0\n1 0 3 0", "m.fg"));
  CHECK_FAILS("listed twice", parse_model("1 1 0 2 2 0 1 0 2", "m.fg"));
  CHECK_FAILS("m.wcsp:2: a value of a tuple", parse_model("p 1 2 1 9 2\n1 0 0 1 2 5", "m.wcsp"));
  CHECK_FAILS("no shared function 1", parse_model("p 1 2 1 9 2 1 0 0 -1", "m.wcsp"));
  CHECK_FAILS("'sgcc' is not supported", parse_model("p 1 2 1 9 2 1 0 -1 sgcc var 1 0", "m.wcsp"));
  CHECK_FAILS("expected a logarithm", parse_model("MARKOV 1 1 1 1 0 1 inf", "m.lg"));
}

TEST_CASE("Readers: excessive sizes are rejected before allocation") {
  std::string network;
  std::string parents;
  for (int v = 0; v < 27; ++v) {
    network += fmt::format("variable v{} {{ type discrete [2] {{a, b}}; }}", v);
    parents += fmt::format(" v{}", v);
  }
  const std::string json = R"({"format": "factorloom", "version": 1, "variables": )";
  Model grid;
  grid.add(all_pairs(grid.add_block({1000, 1000}, 2)), potts());
  const std::string huge = write_scratch_file("huge.uai", "");
  std::filesystem::resize_file(huge, max_file_bytes + 1);
  std::string all_different = "p 8000 2 1 9 " + repeat("2 ", 8000) + "8000";
  for (int v = 0; v < 8000; ++v) all_different += fmt::format(" {}", v);
  Model wide;
  wide.add(listed(2, {wide.add_variable(20000), wide.add_variable(20000)}),
           Lambda([](Labels) { return 1.0; }));

  const AddressSpaceLimit limit;
  CHECK_FAILS("limit of 4 GB", read_model(huge));
  CHECK_FAILS("does not list", parse_model(all_different + " -1 salldiff dec 1", "m.wcsp"));
  CHECK_FAILS("at most 64 variables and 2^53", parse_model("1 3 0 1 2 9000000 9000000 9000000 0", "m.fg"));
  CHECK_FAILS("only as tables", format_model(wide, "m.json"));
  CHECK_FAILS("the rest of the file", parse_model("MARKOV 2000000000 2", "m.uai"));
  CHECK_FAILS("states in total", parse_model("MARKOV 2 90000000 90000000 0", "m.uai"));
  CHECK_FAILS("the rest of the file", parse_model("MARKOV 2 40000 40000 1 2 0 1 1600000000 1", "m.LG"));
  CHECK_FAILS("does not list",
              parse_model(network + "probability (" + parents + ") { default 1, 0; }", "m.bif"));
  CHECK_FAILS("the rest of the file", parse_model("1 1 0 2 4000000000 0 1", "m.fg"));
  CHECK_FAILS("states in total", parse_model("1 2 0 1 90000000 90000000 0", "m.fg"));
  CHECK_FAILS("the rest of the file", parse_model("p 1 2 1 9 2 1 0 0 4000000000", "m.wcsp"));
  CHECK_FAILS("at most", parse_model(json + R"([{"shape": [40000, 40000], "labels": 2}]})", "m.json"));
  CHECK_FAILS("does not list", parse_model(json + R"([{"shape": [9000, 9000], "labels": 2}],
      "factors": [{"type": "parity", "whole": 0}]})",
                                           "m.json"));
  CHECK_FAILS("too short", from_opengm_arrays(fuzz::parse_arrays(
                               "header 2 0 2 1 1 16000 1\nfunction-id-16000/indices 2 90000 90000")));
  CHECK_FAILS("truncated", parse_npy(std::string("\x93NUMPY\1\0\x40\0", 10) +
                                         "{'descr':'<f8','fortran_order':False,'shape':(90000,90000)}      ",
                                     "a.npy"));
  for (const std::string name : {"m.uai", "m.LG", "m.fg", "m.wcsp", "m.h5"})
    CHECK_FAILS("limit", format_model(grid, name));
  CHECK_FAILS("at most", format_model(grid, "m.dot"));
  // Sparse functions are not expanded out of proportion to the file size.
  CHECK(parse_model("p 2 2000 500 9 2000 2000" + repeat(" 2 0 1 3 0", 500), "m.wcsp")
            .energy(std::vector{5, 6}) == 1500);
}

TEST_CASE("Readers: mutated inputs are read or throw Error") {
  Random random(9);
  for (const fuzz::Reader& reader : fuzz::make_readers()) {
    int rejected_count = 0;
    for (const std::string& seed : reader.seeds) {
      CAPTURE(seed);
      CHECK_NOTHROW(reader.read(seed));
      for (int trial = 0; trial < 400; ++trial) {
        const std::string input = fuzz::mutate(seed, random);
        CAPTURE(input);
        try {
          reader.read(input);
        } catch (const Error&) {
          ++rejected_count;
        } catch (const std::exception& exception) {
          FAIL_CHECK(std::string(exception.what()));
        }
      }
    }
    CHECK(rejected_count > 0);
  }
}

TEST_CASE("Multicut: beats the planted partition, with equal labels for any thread count") {
  Model model;
  const Block pixels = model.add_block({24, 24}, 24 * 24);
  const auto region = [](Variable v) { return v / 24 / 8 * 4 + v % 24 / 6; };
  std::vector<double> weights(2 * pixels.size());
  Random random(3);
  neighbours(pixels).for_each([&](Index edge, Scope scope) {
    weights[edge] = (region(scope[0]) == region(scope[1]) ? 1 : -1) + random.normal();
  });
  model.add(neighbours(pixels), potts(), weights);
  std::vector<Label> planted(pixels.size());
  for (Variable v = 0; v < pixels.size(); ++v) planted[v] = region(v);

  const Result result = solve(model, "multicut", {}, {.threads = 1});
  CHECK(result.energy < model.energy(planted));
  CHECK(result.gap() >= 0);
  CHECK(result.gap() < 0.1 * std::abs(result.energy));
  CHECK(solve(model, "multicut", {}, {.threads = 4}).labels == result.labels);
}
