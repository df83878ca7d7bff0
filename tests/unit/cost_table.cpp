#include "factorloom/io/cost_table.hpp"

#include "support.hpp"

using namespace factorloom;
using Names = std::vector<std::string>;

namespace {

CostTable read_matrix(std::string_view text, const CostTableOptions& options = {}) {
  return read_cost_matrix(write_scratch_file("costs.csv", text), options);
}

const std::vector<double> expected = {4.5, 1200.25, 3, 2, infinity, -5.75};

}  // namespace

TEST_CASE("Cost matrix: every CSV dialect gives the same costs") {
  for (const std::string_view text : {
           "4.5,1200.25,3\n2,,-5.75\n",
           "\xEF\xBB\xBF"
           "4.5, 1200.25, 3\r\n\r\n2, Inf, -5.75",
           "4.5\t1200.25\t3\r2\t\t-5.75\r",
           "4,5;1.200,25;3\n2;;\u22125,75\n",
           "sep=|\n4.5|1'200.25|3\n2|\u221e|-5.75\n",
           "\"4.5\",\"1,200.25\",\"3\"\n\"2\",\"\",\"-5.75\"\n",
           "4.5|1200.25|3\n2||-5.75\n",
           "Costs, March 2024\n4,5;1200,25;3\n2;;-5,75\n",
           "4.5e0  1.20025e3 3\n 2 inf -5.75 \n",
           "Costs,,,\n,,,\n4.5,1200.25,3,\n2,inf,-5.75,\n,,,\n",
       }) {
    CAPTURE(text);
    const CostTable table = read_matrix(text);
    CHECK(table.rows == 2);
    CHECK(table.costs == expected);
    CHECK(table.row_names.empty());
    CHECK(table.column_names.empty());
  }
}

TEST_CASE("Cost matrix: titles, headers and row names are detected") {
  for (const std::string_view text : {
           ",a,b,c\nAnn,4.5,1200.25,3\nBob,2,,-5.75\n",
           "Report;;;\n;;;\nworker;a;b;c;\nAnn;4,5;1 200,25;3;\n;;;\nBob;2;;-5,75;\n;;;;\n",
           "# Exported today\nWho,What,,\nworker,a,b,c\nAnn,4.5,1200.25,3\nBob,2,,-5.75\n",
           "a,b,c\nAnn,4.5,1200.25,3\nBob,2,,-5.75\n",
           ",,,,\n,,a,b,c\n,Ann,4.5,1200.25,3\n,Bob,2,,-5.75\n",
       }) {
    CAPTURE(text);
    const CostTable table = read_matrix(text);
    CHECK(table.costs == expected);
    CHECK(table.row_names == Names{"Ann", "Bob"});
    CHECK(table.column_names == Names{"a", "b", "c"});
  }
  CHECK(read_matrix("a,b,c\n4.5,1200.25,3\n2,,-5.75\n").costs == expected);
  CHECK(read_matrix("Ann,4.5,1200.25,3\nBob,2,,-5.75\n").costs == expected);
  CHECK(read_matrix("Report,,,\n,,,\nAnn,4.5,1200.25,3\nBob,2,,-5.75\n").costs == expected);
  CHECK(read_matrix(",0,1,2\n0,4.5,1200.25,3\n1,2,,-5.75\n").costs == expected);
  CHECK(read_matrix(",17,5,9\nAnn,4.5,1200.25,3\nBob,2,,-5.75\n").costs == expected);
  CHECK(read_matrix("Name,2023,2024,2026\nAnn,4.5,1200.25,3\nBob,2,,-5.75\n").costs == expected);
  CHECK(read_matrix("staff_id,a,b,c\n71,4.5,1200.25,3\n8,2,,-5.75\n").costs == expected);
  CHECK(read_matrix("ID,a,b,c\n71,4.5,1200.25,3\n8,2,,-5.75\n").costs == expected);
  CHECK(read_matrix(",\"a, \"\"b\"\"\nc\"\nAnn,1\n").column_names == Names{"a, \"b\"\nc"});
  CHECK(read_matrix("cost\n1\n2\n").costs == std::vector{1.0, 2.0});
}

TEST_CASE("Cost matrix: fully forbidden rows and columns keep their indices") {
  CHECK(read_matrix(",1,,2\n,,,\n,3,,\n").costs == std::vector{infinity, 1.0, infinity, 2.0, infinity,
                                                               infinity, infinity, infinity, infinity, 3.0,
                                                               infinity, infinity});
  CHECK(read_matrix(",,\n1,,2\n").rows == 2);
  CHECK(read_matrix("Ann,7,2\nBob,,\n").rows == 2);
  CHECK(read_matrix(",a,b\nAnn,1,\nBob,,\n").costs == std::vector{1.0, infinity, infinity, infinity});
}

TEST_CASE("Cost matrix: scores are negated") {
  CHECK(read_matrix("1,-inf\n,2\n", {.scores = true}).costs == std::vector{-1.0, infinity, infinity, -2.0});
  CHECK_FAILS("write -inf", read_matrix("1,inf\n", {.scores = true}));
}

TEST_CASE("Cost matrix: an ambiguous file is rejected unless an option resolves it") {
  CHECK_FAILS("--decimal", read_matrix("1.234;5\n"));
  CHECK(read_matrix("1.234;5\n", {.decimal_mark = DecimalMark::comma}).costs[0] == 1234);
  CHECK(read_matrix("1.234,5\n").costs[0] == 1.234);
  CHECK_FAILS("--header", read_matrix("Ann,1,2\nBob,5,3\n"));
  CHECK(read_matrix("Ann,1,2\nBob,5,3\n", {.header = false}).rows == 2);
  CHECK(read_matrix("who,1,2\nBob,5,3\n", {.header = true}).rows == 1);
  CHECK_FAILS("--header", read_matrix("Who,101,102,103\nBob,50,3,9\n"));
  CHECK_FAILS("--header", read_matrix("Who,2023,2025\nBob,50,3\n"));
  CHECK(read_matrix("Ann,5,7,9\nBob,3,1,2\n").rows == 2);
  CHECK_FAILS("--row-names", read_matrix("Staff,a,b\n417,5,7\n242,3,1\n"));
  CHECK_FAILS("--row-names", read_matrix("track,a\n1,5\n2,7\n3,1\n"));
  CHECK(read_matrix("track,a\n1,5\n2,7\n3,1\n", {.row_names = true}).columns == 1);
  CHECK_FAILS(":1: \"Report\" could be a title", read_matrix("Report,,\nAnn,7,2\n"));
  CHECK_FAILS(":4: \"Source\" could be a title or a note", read_matrix(",a,b\nAnn,7,2\n,,\nSource,,\n"));
  CHECK_FAILS("padding", read_matrix("1,,\n2,3,\n"));
  CHECK_FAILS("padding", read_matrix("1,\n2,3\n,\n"));
}

TEST_CASE("Cost matrix: an invalid cell is rejected with its line") {
  CHECK_FAILS(":1: \"about 3\"", read_matrix("1,about 3\n2,4\n"));
  CHECK_FAILS(":1: \"n/a\"", read_matrix("n/a,3\n2,4\n"));
  CHECK_FAILS(":1: \"x\"", read_matrix("Ann,x,x\nBob,2,4\n"));
  CHECK_FAILS(":3: \"NaN\"", read_matrix("1,2\n\n3,NaN\n"));
  CHECK_FAILS(":2: 2 cells", read_matrix("1,2,3\n4,5\n"));
  CHECK_FAILS("only one line", read_matrix(",a,b\n,EUR,EUR\nAnn,1,2\n"));
  CHECK_FAILS("a sum", read_matrix(",a\nAnn,1\nTotal,1\n"));
  CHECK_FAILS("never closed", read_matrix("1,\"2\n"));
  for (const std::string_view text : {"", "\n", "a,b\n", "words", ",,\n"})
    CHECK_FAILS("no costs", read_matrix(text));
}

TEST_CASE("Cost list: pairs become sparse rows") {
  const CostTable table =
      read_cost_list(write_scratch_file("list.csv", "who;what;cost\nAnn;b;1,5\nBob;a;2\nAnn;a;3\n"));
  CHECK(table.row_names == Names{"Ann", "Bob"});
  CHECK(table.column_names == Names{"b", "a"});
  CHECK(table.starts == std::vector<Index>{0, 2, 3});
  CHECK(table.targets == std::vector{0, 1, 1});
  CHECK(table.costs == std::vector{1.5, 3.0, 2.0});
  CHECK_FAILS("already on line 1", read_cost_list(write_scratch_file("list.csv", "0,1,5\n0,1,6\n")));
}

TEST_CASE("Cost list: similar names are rejected unless an option resolves them") {
  for (const auto& [first, second] : {std::pair<std::string, std::string>{"Ann", "ANN"},
                                      {"Ann", "Ann."},
                                      {"Jos\u00e9", "JOS\u00c9"},
                                      {"Jos\u00e9", "Jose\u0301"},
                                      {"Ann Lee", "Ann\u00a0Lee"},
                                      {"7", "7.0"},
                                      {"Jos\xe9", "jos\xe9"}}) {
    CAPTURE(second);
    const std::string path =
        write_scratch_file("list.csv", fmt::format("{0},a,1\n{1},b,2\n{1},c,3\n", first, second));
    CHECK_FAILS("could be one name or two", read_cost_list(path));
    CHECK(read_cost_list(path, {.merge_similar_names = true}).row_names == Names{first});
    CHECK(read_cost_list(path, {.merge_similar_names = false}).row_names == Names{first, second});
  }
  CHECK(read_cost_list(write_scratch_file("list.csv", "M\u00fcller,a,1\nM\u00f6ller,a,2\n")).rows == 2);
}

TEST_CASE("Cost list: leading lines are skipped unless they could be pairs") {
  const auto read_list = [](std::string_view text, const CostTableOptions& options = {}) {
    return read_cost_list(write_scratch_file("list.csv", text), options);
  };
  CHECK(read_list("Report\nWeek,12\nWho,,Value\nworker,job,cost\nAnn,a,1\n").costs == std::vector{1.0});
  CHECK_FAILS(":1: this line could be a header", read_list("Ann,a,free\nAnn,b,1\n"));
  CHECK_FAILS(":1: this line could be a header", read_list("Report,March\nAnn,b,1\n"));
  CHECK(read_list("Report,March\nAnn,b,1\n", {.header = true}).rows == 1);
  CHECK(read_list("Bob,a,\nAnn,b,1\n", {.header = false}).costs == std::vector{infinity, 1.0});
  CHECK_FAILS("has no costs", read_list("Ann,a\nBob,b\n"));
}
