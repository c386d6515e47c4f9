#include "quantize/statistics_file.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <map>
#include <utility>

#include "data/npy.h"
#include "execute/noise.h"
#include "execute/runnable.h"
#include "ir/text.h"
#include "support/error.h"
#include "support/zip.h"

namespace sprat {
namespace {

constexpr std::string_view kVersionArray = "sprat_statistics";
constexpr int64_t kCountColumns = 5, kRangeColumns = 3, kChannelColumns = 7, kBinColumns = 2;

uint64_t mixed(uint64_t hash, uint64_t word) { return SplitMix(hash ^ word).next(); }

uint64_t mixed(uint64_t hash, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    hash = mixed(hash, word);
  }
  return mixed(hash, bytes.size());
}

// The values that calibration sees, each with its key.
std::vector<std::pair<const Value*, int64_t>> keyed_values(const Graph& graph) {
  const std::vector<bool> is_unseen = behind_opaque(graph);
  std::vector<uint64_t> keys(graph.value_limit());
  std::vector<std::pair<const Value*, int64_t>> keyed;
  const auto add = [&](const Values& values, uint64_t hash) {
    for (const Value* value : values) {
      hash = keys[value->id()] = mixed(hash, to_string(value->shape()));
      if (value->type().element == ElementType::F32 && !is_unseen[value->id()]) keyed.emplace_back(value, hash);
    }
  };
  add(graph.inputs(), 0);
  for (const Node* node : graph.nodes()) {
    uint64_t hash = mixed(mixed(0, node->op_name()), fields_to_text(node->attributes()));
    for (const Value* input : node->inputs()) {
      if (input != nullptr)
        hash = input->constant() ? mixed(hash, input->constant()->bytes().text()) : mixed(hash, keys[input->id()]);
    }
    add(node->results(), hash);
  }
  return keyed;
}

template <class T>
NamedTensor table_of(std::string_view name, const std::vector<T>& numbers, int64_t columns) {
  return {std::string(name), Tensor::of({std::ssize(numbers) / columns, columns}, numbers)};
}

// Hands out the rows of one array in order.
template <class T>
class TableRows {
 public:
  TableRows(const std::vector<NamedTensor>& arrays, std::string_view name, int64_t columns) : columns_(columns) {
    const auto found = std::ranges::find(arrays, name, &NamedTensor::name);
    if (found == arrays.end() || found->tensor.type().element != kElementTypeOf<T>)
      malformed("the array '{}' is missing", name);
    rest_ = found->tensor.template values<T>();
  }

  bool has_more() const { return !rest_.empty(); }
  const T* next() {
    if (std::ssize(rest_) < columns_) malformed("the statistics are cut short");
    return std::exchange(rest_, rest_.subspan(columns_)).data();
  }

 private:
  std::span<const T> rest_;
  int64_t columns_;
};

int64_t version_of(const std::vector<NamedTensor>& arrays) {
  const int64_t version = *TableRows<int64_t>(arrays, kVersionArray, 1).next();
  if (version < 1 || version > kStatisticsVersion)
    unsupported("these statistics have version {}, and this Sprat reads 1 to {}", version, kStatisticsVersion);
  return version;
}

std::map<int64_t, ValueStatistics> parse_statistics(const std::vector<NamedTensor>& arrays) {
  version_of(arrays);
  TableRows<int64_t> counts(arrays, "counts", kCountColumns), bins(arrays, "bins", kBinColumns);
  TableRows<float> ranges(arrays, "ranges", kRangeColumns);
  TableRows<double> channels(arrays, "channels", kChannelColumns);
  std::map<int64_t, ValueStatistics> all;
  while (counts.has_more()) {
    constexpr int64_t kMostCount = int64_t{1} << 52;
    const int64_t* count = counts.next();
    const float* range = ranges.next();
    if (std::min({count[1], count[2]}) < (count[3] > 0 ? 1 : 0) || std::max(count[1], count[2]) > kMostCount)
      malformed("a count is impossible");
    ValueStatistics& seen = all[count[0]] = {count[1], count[2], {}, {range[0], range[1]}, range[2]};
    for (int64_t c = 0; c < count[3]; ++c) {
      const double* row = channels.next();
      if (!(row[0] <= row[3])) malformed("a range is impossible");
      seen.channels.push_back({{row[0], row[1], row[2]}, {row[3], row[4], row[5]}, row[6]});
    }
    for (int64_t i = 0; i < count[4]; ++i) {
      const int64_t* bin = bins.next();
      if (bin[0] < 0 || bin[0] >= Histogram::kBins || bin[1] < 0) malformed("a histogram is impossible");
      seen.histogram.counts.resize(Histogram::kBins);
      seen.histogram.counts[bin[0]] = bin[1];
    }
  }
  return all;
}

}  // namespace

bool is_statistics_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return false;
  const Bytes file = map_file(path);
  try {
    return ZipArchive::has_signature(file) && ZipArchive(file).find(std::string(kVersionArray) + ".npy") != nullptr;
  } catch (const Error& error) {
    throw error.within(path);
  }
}

int64_t statistics_version(const std::string& path) {
  const Bytes file = map_file(path);
  try {
    return version_of(read_npz(file));
  } catch (const Error& error) {
    throw error.within(path);
  }
}

OutputFile write_statistics(std::string path, const Graph& graph, const Statistics& statistics, int64_t version) {
  Ints counts, bins;
  std::vector<float> ranges;
  std::vector<double> channels;
  for (const auto& [value, key] : keyed_values(graph)) {
    const ValueStatistics& seen = statistics[value->id()];
    const int64_t first_bin = std::ssize(bins);
    for (int64_t bin = 0; bin < std::ssize(seen.histogram.counts); ++bin) {
      if (const auto count = static_cast<int64_t>(seen.histogram.counts[bin])) bins.insert(bins.end(), {bin, count});
    }
    counts.insert(counts.end(), {key, seen.samples, seen.elements, std::ssize(seen.channels),
                                 (std::ssize(bins) - first_bin) / kBinColumns});
    ranges.insert(ranges.end(), {seen.moving_average.low, seen.moving_average.high, seen.lowest_peak});
    for (const auto& [low, high, means] : seen.channels) {
      channels.insert(channels.end(), {low.extreme, low.sum, low.squares, high.extreme, high.sum, high.squares, means});
    }
  }
  const NamedTensor arrays[] = {table_of(kVersionArray, Ints{version}, 1), table_of("counts", counts, kCountColumns),
                                table_of("ranges", ranges, kRangeColumns),
                                table_of("channels", channels, kChannelColumns), table_of("bins", bins, kBinColumns)};
  return write_npz(std::move(path), arrays);
}

Statistics read_statistics(const std::string& path, const Graph& graph, Layout layout) {
  const Bytes file = map_file(path);
  try {
    const std::map<int64_t, ValueStatistics> all = parse_statistics(read_npz(file));
    Statistics statistics(graph.value_limit());
    for (const auto& [value, key] : keyed_values(graph)) {
      const auto found = all.find(key);
      const int64_t axis = statistics_axis(*value, layout), channels = axis < 0 ? 1 : value->type().size(axis);
      if (found == all.end() || (found->second.samples > 0 && std::ssize(found->second.channels) != channels)) {
        throw Error(ErrorKind::Usage,
                    "there are no statistics for " + (value->producer() ? value->producer()->describe() : "the inputs"),
                    "run `sprat calibrate` on this model, with the same --target and input options");
      }
      statistics[value->id()] = found->second;
    }
    return statistics;
  } catch (const Error& error) {
    throw error.within(path);
  }
}

}  // namespace sprat
