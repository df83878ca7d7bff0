#pragma once

#include <memory>
#include <span>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// A pool for temporary tables. It never holds more than their peak usage, whereas heap fragmentation by
/// large tables can double that.
class MessageStore {
  struct Free {
    Index size;
    void operator()(double* values) const;
  };

 public:
  /// An owning array of entries, which may be empty.
  class Table {
   public:
    double* data() const { return values_.get(); }
    Index size() const { return values_ ? values_.get_deleter().size : 0; }
    std::span<double> entries() const { return {data(), static_cast<std::size_t>(size())}; }

   private:
    friend class MessageStore;
    std::unique_ptr<double, Free> values_{nullptr, Free{0}};
  };

  /// The entries are uninitialized.
  Table acquire(Index size);
  /// Leaves the table empty.
  void release(Table& table);

 private:
  std::vector<Table> free_tables_;
  Index used_entries_ = 0;
  Index free_entries_ = 0;
  Index peak_entries_ = 0;
};

}  // namespace factorloom
