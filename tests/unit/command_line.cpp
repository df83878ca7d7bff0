// End-to-end tests of the factorloom executable.
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "factorloom/factorloom.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/model_file.hpp"
#include "factorloom/kernels/random.hpp"
#include "support.hpp"

using namespace factorloom;
using Json = nlohmann::json;

namespace {

Json run_json(std::string_view arguments) {
  const Outcome outcome = run_factorloom(fmt::format("{} --json", arguments));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.errors);
  return Json::parse(outcome.output);
}

void check_close(const Json& actual, const Json& expected) {
  REQUIRE(actual.size() == expected.size());
  if (expected.is_number())
    CHECK(actual.get<double>() == doctest::Approx(expected.get<double>()).epsilon(1e-9));
  for (std::size_t i = 0; expected.is_array() && i < expected.size(); ++i)
    check_close(actual[i], expected[i]);
}

void check_rejected(std::string_view arguments, const char* cause) {
  const Outcome outcome = run_factorloom(arguments);
  CHECK(outcome.status == 2);
  CHECK(outcome.output.empty());
  CHECK(outcome.errors.c_str() == doctest::Contains(cause));
}

void check_file_rejected(std::string_view name, std::string_view text, const char* cause) {
  check_rejected(fmt::format("solve {}", write_scratch_file(name, text)), cause);
}

// 60 variables with random tables on all pairs: nothing solves it exactly in seconds.
std::string write_hard_model() {
  constexpr int count = 60;
  Random random(1);
  std::string labels;
  std::string scopes;
  std::string tables;
  for (int a = 0; a < count; ++a) {
    labels += "4 ";
    for (int b = 0; b < a; ++b) {
      scopes += fmt::format("2 {} {}\n", a, b);
      tables += "\n16";
      for (int entry = 0; entry < 16; ++entry) tables += fmt::format(" {}", random.between(1, 9));
    }
  }
  return write_scratch_file("hard.uai", fmt::format("MARKOV {} {} {}\n{}{}", count, labels,
                                                    count * (count - 1) / 2, scopes, tables));
}

// Returns a wrapper command that sends SIGINT once the program has written to "stdout" or "stderr".
std::string make_interrupt_wrapper(std::string_view stream) {
  const std::string script =
      fmt::format(R"("$@" & until [ -s '{}' ] || ! kill -0 $!; do sleep 0.05; done; kill -INT $!; wait $!)",
                  get_scratch_path(stream));
  return fmt::format("sh {}", write_scratch_file("interrupt.sh", script));
}

const std::string network =
    "network n {}\n"
    "variable rain { type discrete [2] {no, yes}; }\n"
    "variable wet { type discrete [2] {no, \"very \\ wet\"}; }\n"
    "probability (rain) { table 0.8, 0.2; }\n";
const std::string wet_table = "probability (wet | rain) { (no) 0.9, 0.1;\n(yes) 0.2, 0.8; }\n";

}  // namespace

TEST_CASE("solve and match: results equal tests/cases/expected.json") {
  for (const Json& expected : Json::parse(read_file(get_case_path("expected.json")))) {
    const std::string task = expected["task"];
    const std::string file = get_case_path(expected["file"].get<std::string>());
    std::string arguments =
        task == "match" ? fmt::format("match {}", file) : fmt::format("solve {} --query {}", file, task);
    if (!expected["evidence"].is_null())
      arguments += fmt::format(" --evidence {}", get_case_path(expected["evidence"].get<std::string>()));
    CAPTURE(arguments);
    if (expected.contains("error")) {
      CHECK(run_factorloom(arguments).status == 3);
      continue;
    }
    const Json actual = run_json(arguments);
    CHECK(actual["status"] == "exact");
    for (const char* key : {"energy", "marginals", "log_z"}) {
      if (expected.contains(key)) check_close(actual[key], expected[key]);
    }
  }
}

TEST_CASE("solve: every form of evidence gives the same marginals and names") {
  const std::string command =
      fmt::format("solve {} --query marginals", write_scratch_file("n.bif", network + wet_table));
  for (const std::string& evidence :
       {std::string("--observe 'Wet=very \\ wet'"),
        fmt::format("--evidence {}", write_scratch_file("a.evid", "1 1 1\n")),
        fmt::format("--evidence {}", write_scratch_file("b.evid", "1\n1 1 1\n")),
        fmt::format("--evidence {}", write_scratch_file("c.csv", "variable,state\nwet,1\n"))}) {
    const Json actual = run_json(fmt::format("{} {}", command, evidence));
    check_close(actual["marginals"], {{1.0 / 3, 2.0 / 3}, {0, 1}});
    check_close(actual["log_z"], std::log(0.24));
    CHECK(actual["states"][1][1] == "very \\ wet");
  }
}

TEST_CASE("solve: a gzipped model gives a UAI result file") {
  const std::string model = write_scratch_file("m.uai", "MARKOV 1 3 1 1 0 3 1 2 1");
  REQUIRE(std::system(fmt::format("gzip {}", model).c_str()) == 0);
  run_json(fmt::format("solve {}.gz --query marginals -o {}", model, get_scratch_path("m.MAR")));
  CHECK(read_file(get_scratch_path("m.MAR")).c_str() == doctest::Contains("MAR\n1 3 0.25 0.5 0.25"));
}

TEST_CASE("solve: an invalid file is rejected with its name, line and cause") {
  const std::string start = "MARKOV\n2\n2 2\n1\n2 0 1\n";
  check_file_rejected("a.uai", start + "4\n1 2 3", "a.uai:6");
  check_file_rejected("a.uai", start + "3\n1 2 3\n", "a.uai:6: wrong table size");
  check_file_rejected("a.uai", start + "4\n1 2\n3 nan\n", "a.uai:8");
  check_file_rejected("a.uai", start + "4\n1 -2 3 4\n", "negative");
  check_file_rejected("a.uai", "MARKOV\n99999999999\n2 2\n", "a.uai:2");
  check_file_rejected("a.bif", network + "probability (wet | rain) { (no) 1, 0;\n(maybe) 1, 0; }", "a.bif:6");
  check_file_rejected("a.bif", network + "probability (wet | rain) { (no) 1, 0; }", "lacks the row");
  check_rejected("solve missing.uai", "missing.uai");
}

TEST_CASE("solve: a WCSP with no labeling below its upper bound is infeasible") {
  const std::string problem = write_scratch_file("m.wcsp", "p 2 2 2 5 2 2 1 0 2 0 1 1 3 0");
  const Outcome outcome = run_factorloom(fmt::format("solve {}", problem));
  CHECK(outcome.status == 3);
  CHECK(outcome.errors.c_str() == doctest::Contains("upper bound of 5"));
  const std::string compare =
      fmt::format("compare {} --solver auto -o {}", problem, get_scratch_path("plot.svg"));
  CHECK(run_json(compare)[0]["runs"][0]["status"] == "infeasible");
}

TEST_CASE("Program: a write error on standard output gives status 2") {
  // Standard output is a file that is open only for reading.
  const std::string wrapper = fmt::format("sh {}", write_scratch_file("read_only.sh", R"(exec "$@" 1<"$0")"));
  CHECK(run_factorloom("solvers", wrapper).status == 2);
}

TEST_CASE("solve: invalid arguments are rejected and leave no output file") {
  const std::string output = get_scratch_path("out.json");
  const std::string command =
      fmt::format("solve {} -o {}", write_scratch_file("n.bif", network + wet_table), output);
  check_rejected(command + " --observe rain=maybe", "maybe");
  check_rejected(command + " --solver guess", "unknown solver");
  check_rejected(command + " --solver loopy_bp:dampening=1", "no option 'dampening'");
  check_rejected(command + " --memory-limit much", "--memory-limit");
  check_rejected(command + " --plugin missing.so", "cannot load the plugin");
  CHECK(access(output.c_str(), F_OK) != 0);
}

TEST_CASE("Arguments: values may be attached, and options may precede positional arguments") {
  const std::string model = write_scratch_file("n.bif", network + wet_table);
  const std::string output = get_scratch_path("attached.json");
  const Json actual =
      run_json(fmt::format("solve --observe=rain=yes --observe wet=no --seed -1 -o{} {}", output, model));
  CHECK(actual["labels"] == Json{1, 0});
  CHECK(Json::parse(read_file(output)) == actual);
  check_rejected("solve -- --missing.uai", "cannot read --missing.uai");
  check_rejected("solve -1.5", "-1.5: the name of a model file");
}

TEST_CASE("Arguments: unknown, missing and duplicate arguments are rejected") {
  check_rejected("", "Usage:");
  check_rejected("pose", "pose detect");
  check_rejected("pose guess", "unknown command 'pose guess'");
  check_rejected("solve", "MODEL is required; see `factorloom solve --help`");
  check_rejected("solve a.uai b.uai", "unexpected argument 'b.uai'");
  check_rejected("solve a.uai --quer map", "unknown option '--quer'");
  check_rejected("solve a.uai --query", "--query requires a value");
  check_rejected("solve a.uai --seed 1 --seed 2", "--seed is given more than once");
  check_rejected("solve a.uai --json=false", "--json takes no value");
}

TEST_CASE("Help: lists commands, parameters and the types of solver options") {
  for (const auto& [arguments, expected] : {std::pair{"--help", "parts learn"},
                                            {"pose -h", "pose train"},
                                            {"solve --help", "-o,--output VALUE"},
                                            {"--version", "."},
                                            {"solvers", "(number"},
                                            {"solvers", "(choice, one of "},
                                            {"solvers", "(boolean)"}}) {
    const Outcome outcome = run_factorloom(arguments);
    CHECK(outcome.status == 0);
    CHECK(outcome.output.c_str() == doctest::Contains(expected));
  }
}

TEST_CASE("solve: an unknown result prints its message once and gives status 4") {
  // Three binary variables must all differ. Local search can neither find a labeling nor prove infeasibility.
  const std::string model =
      write_scratch_file("odd.uai", "MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2 4 0 1 1 0 4 0 1 1 0 4 0 1 1 0");
  const Outcome outcome = run_factorloom(fmt::format("solve {} --solver icm", model));
  const Result expected = solve(read_model(model), "icm");
  REQUIRE(!expected.message.empty());
  CHECK(outcome.status == 4);
  CHECK(outcome.errors == fmt::format("factorloom: {}\n", expected.message));
}

TEST_CASE("explain: estimates that overflow are not printed as inf") {
  std::string labels;
  for (int v = 0; v < 2000; ++v) labels += " 2";
  for (const std::string& model :
       {write_hard_model(), write_scratch_file("large.uai", fmt::format("MARKOV 2000{} 0", labels))}) {
    const Outcome outcome = run_factorloom(fmt::format("explain {}", model));
    CHECK(outcome.status == 0);
    CHECK(!outcome.output.contains(" inf "));
  }
}

TEST_CASE("explain: every solver has a verdict and a reason") {
  const Json verdicts = run_json(fmt::format("explain {}", get_case_path("frustrated_grid.uai")))["solvers"];
  CHECK(verdicts.size() == run_json("solvers").size());
  for (const Json& verdict : verdicts) {
    CHECK(verdict["reason"] != "");
    if (verdict["solver"] == "tree_bp") CHECK(verdict["verdict"] == "unsupported");
    if (verdict["solver"] == "junction_tree") CHECK(verdict["verdict"] == "exact");
  }
}

TEST_CASE("compare: runs the applicable solvers and escapes the plot title") {
  const std::string model = write_scratch_file("a<b&c.uai", read_file(get_case_path("frustrated_grid.uai")));
  const std::string plot = get_scratch_path("plot.svg");
  const Json runs = run_json(fmt::format("compare '{}' --time-limit 0.2 -o {}", model, plot))[0]["runs"];
  CHECK(runs.size() >= 5);
  for (const Json& run : runs) {
    CHECK(run["solver"] != "tree_bp");
    if (run["status"] == "exact") check_close(run["energy"], -30.34622560795492);
  }
  CHECK(read_file(plot).c_str() == doctest::Contains("a&lt;b&amp;c.uai"));
  CHECK(read_file(plot).c_str() == doctest::Contains("junction_tree"));
}

TEST_CASE("solve: SIGINT and the time limit return the incumbent") {
  const std::string long_solve =
      fmt::format("solve {} --solver gibbs:iterations=1000000000", write_hard_model());
  const Json timed = run_json(long_solve + " --time-limit 0.1");
  CHECK(timed["stopped_by"] == "time");
  CHECK(timed["labels"].size() == 60);

  // The first line of progress shows that the solver is running.
  const Outcome outcome = run_factorloom(long_solve + " --json", make_interrupt_wrapper("stderr"));
  CHECK(outcome.errors.c_str() == doctest::Contains("gibbs"));
  CHECK(Json::parse(outcome.output)["stopped_by"] == "cancelled");
  CHECK(Json::parse(outcome.output)["labels"].size() == 60);
}

TEST_CASE("compare: SIGINT skips the remaining solvers and writes the plot") {
  const std::string plot = get_scratch_path("interrupted.svg");
  const Outcome outcome =
      run_factorloom(fmt::format("compare {} --solver gibbs:iterations=1000000000 --solver trws -o {}",
                                 write_hard_model(), plot),
                     make_interrupt_wrapper("stdout"));
  CHECK(outcome.status == 0);
  CHECK(outcome.output.find("trws") == std::string::npos);
  CHECK(read_file(plot).contains("</svg>"));
}

TEST_CASE("Plugin: a shared library adds a command and a solver") {
  const std::string agree = fmt::format("agree 2 3 9 --plugin {}", EXAMPLE_PLUGIN);
  CHECK(run_json(agree)["energy"] == 21);
  CHECK(run_json(fmt::format("--plugin={} agree 2 3 9", EXAMPLE_PLUGIN))["energy"] == 21);
  CHECK(run_json(agree + " --solver cheapest")["labels"] == Json{2, 3, 9});
  check_rejected(fmt::format("agree two --plugin {}", EXAMPLE_PLUGIN), "'two' is not a mark");
  check_rejected(fmt::format("agree --plugin {}", EXAMPLE_PLUGIN), "needs some marks");
}
