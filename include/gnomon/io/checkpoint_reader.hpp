#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <gnomon/io/elements.hpp>
#include <gnomon/io/nearest_name.hpp>
#include <gnomon/io/safetensors_file.hpp>
#include <gnomon/io/shard_index.hpp>

namespace gnomon {

/// Reads the tensors of a safetensors file, or of the shards that a JSON index lists. It keeps the
/// files open, and copies of it share them. Any thread may call any member.
class CheckpointReader {
 public:
  /// Checks every header, and reads no elements.
  explicit CheckpointReader(const std::string& path,
                            SourceLocation caller = SourceLocation::current())
      : path_(path) {
    const detail::FileCall file{{"CheckpointReader", caller}, path};
    const detail::InputFile input(file);
    const std::string_view kind = detail::kind_of_file(input);
    if (kind != detail::kJsonFile && kind != detail::kShardIndex) {
      const auto shard = open_shard(path, file.call);
      for (const auto& [name, tensor] : shard->contents.tensors) entries_[name] = {shard, &tensor};
      return;
    }
    const detail::ShardIndex index(input, file);
    metadata_ = index.metadata;
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    std::map<std::string, std::shared_ptr<const Shard>> shards;
    for (const auto& [name, shard_name] : index.shard_of) {
      auto& shard = shards[shard_name];
      if (shard == nullptr) shard = open_shard(folder + shard_name, file.call);
      const auto found = shard->contents.tensors.find(name);
      if (found == shard->contents.tensors.end()) {
        file.fail("it lists ", detail::in_quotes(name), " in ", detail::in_quotes(shard_name),
                  ", which lacks it");
      }
      entries_[name] = {shard, &found->second};
    }
  }

  /// In alphabetical order.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) all.push_back(name);
    return all;
  }

  bool contains(const std::string& name) const { return entries_.contains(name); }

  std::vector<index_t> shape(const std::string& name,
                             SourceLocation caller = SourceLocation::current()) const {
    return entry_of(name, {"shape", caller}).tensor->shape.extents;
  }

  /// As the file spells it, such as "F32" or "BF16".
  std::string type(const std::string& name,
                   SourceLocation caller = SourceLocation::current()) const {
    return entry_of(name, {"type", caller}).tensor->type;
  }

  /// That of the index and of all the shards. A value that is not a string is given as JSON.
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  /// A new container. Elements of another type are converted, as by `load_npy`.
  template <class xpu, int N, class T = float>
  [[nodiscard]] TensorContainer<xpu, N, T> load(
      const std::string& name, SourceLocation caller = SourceLocation::current()) const {
    const Elements elements = elements_of(name, N, {"load", caller});
    TensorContainer<xpu, N, T> result(elements.shape.fixed<N>(), nullptr, caller);
    const std::string subject = elements.shard.path + ": " + detail::in_quotes(name);
    detail::read_elements(elements.shard.input, elements.stored, detail::erased(result),
                          {{"load", caller}, subject});
    return result;
  }

  /// A `Tensor<cpu, N, const T>` of the file's own pages, which it keeps mapped while it lives.
  /// Bools, and elements that the file has not aligned, are copied.
  template <int N, class T = float>
  [[nodiscard]] auto view(const std::string& name,
                          SourceLocation caller = SourceLocation::current()) const {
    using View = detail::OwningView<cpu, N, const T>;
    const Elements elements = elements_of(name, N, {"view", caller});
    const detail::FileCall file{{"view", caller}, elements.shard.path};
    if (elements.stored.type != detail::stored_type_of<T>()) {
      file.fail(detail::in_quotes(name), " has elements of ",
                detail::info_of(elements.stored.type).name, ", not of ",
                detail::info_of(detail::stored_type_of<T>()).name, "; load converts them");
    }
    const Shape<N> extents = elements.shape.fixed<N>();
    if (std::is_same_v<T, bool> || elements.stored.offset % detail::kSizeOf<T> != 0 ||
        extents.size() == 0) {
      const auto copied =
          std::make_shared<const TensorContainer<cpu, N, T>>(load<cpu, N, T>(name, caller));
      return View({copied->data(), extents}, copied);
    }
    const auto pages = elements.shard.input.mapped(elements.stored.offset,
                                                   extents.size() * detail::kSizeOf<T>, file);
    return View({static_cast<const T*>(pages.get()), extents}, pages);
  }

 private:
  struct Shard {
    std::string path;
    detail::InputFile input;
    detail::SafetensorsContents contents;

    Shard(std::string given, const detail::Call& call)
        : path(std::move(given)), input({call, path}), contents(input, {call, path}) {}
  };

  struct Entry {
    std::shared_ptr<const Shard> shard;
    const detail::StoredTensor* tensor = nullptr;
  };

  struct Elements {
    const Shard& shard;
    const detail::StoredShape& shape;
    detail::StoredElements stored;
  };

  std::shared_ptr<const Shard> open_shard(const std::string& path, const detail::Call& call) {
    auto shard = std::make_shared<const Shard>(path, call);
    metadata_.insert(shard->contents.metadata.begin(), shard->contents.metadata.end());
    return shard;
  }

  const Entry& entry_of(const std::string& name, const detail::Call& call) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) detail::fail_for_missing(name, entries_, {call, path_});
    return found->second;
  }

  Elements elements_of(const std::string& name, int rank, const detail::Call& call) const {
    const auto& [shard, tensor] = entry_of(name, call);
    const detail::FileCall file{call, shard->path};
    detail::StoredType stored{};
    if (!detail::find_stored_type(&detail::StoredTypeInfo::in_safetensors, tensor->type, stored)) {
      file.fail(detail::in_quotes(name), " has type ", detail::in_quotes(tensor->type),
                ", which gnomon cannot read");
    }
    if (tensor->shape.rank() != rank) {
      file.fail(detail::in_quotes(name), " has shape ", tensor->shape, ", which is not of rank ",
                rank);
    }
    return {*shard, tensor->shape, {shard->contents.data_begin + tensor->begin, stored}};
  }

  std::string path_;
  std::map<std::string, Entry> entries_;
  detail::Metadata metadata_;
};

}  // namespace gnomon
