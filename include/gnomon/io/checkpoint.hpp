#pragma once

#include <string>
#include <vector>

#include <gnomon/io/elements.hpp>
#include <gnomon/io/named_tensor.hpp>
#include <gnomon/io/nearest_name.hpp>
#include <gnomon/io/safetensors_file.hpp>
#include <gnomon/plan/overlap.hpp>

namespace gnomon {
namespace detail {

struct Checkpoint {
  static void save(const std::vector<NamedTensor>& entries, const FileCall& file) {
    StoredTensors stored;
    std::vector<ErasedTensor> in_file_order;
    index_t offset = 0;
    // With the widest types first, every tensor is aligned for a reader that maps the file.
    for (const index_t element_bytes : {8, 4, 2, 1}) {
      for (const NamedTensor& entry : entries) {
        const ErasedTensor tensor = entry.tensor();
        if (tensor.view.element_bytes != element_bytes) continue;
        check_savable(entry.name_, tensor, file);
        StoredTensor record{std::string(info_of(tensor.type).in_safetensors), tensor.shape(),
                            offset};
        if (__builtin_add_overflow(offset, tensor.view.bytes(), &offset)) {
          file.fail("the tensors are too large for one file");
        }
        record.end = offset;
        if (!stored.emplace(entry.name_, std::move(record)).second) {
          file.fail("the name ", in_quotes(entry.name_), " is given twice");
        }
        in_file_order.push_back(tensor);
      }
    }
    const std::string header = safetensors_header_text(stored, file);
    replace_file(file, [&](AtomicFile& output) {
      output.write(header);
      for (const ErasedTensor& tensor : in_file_order) {
        write_elements(output, tensor, tensor.type, file.call);
      }
    });
  }

  static void load(const std::vector<NamedTensor>& entries, const FileCall& file) {
    const InputFile input(file);
    const SafetensorsContents stored(input, file);

    std::vector<Target> targets;
    targets.reserve(entries.size());
    for (const NamedTensor& entry : entries)
      targets.push_back(checked_target(entry, stored.tensors, file));
    // Allocations, and errors of earlier work, also come before the first write.
    for (Target& target : targets) prepare(target, file.call);
    for (const Target& target : targets) {
      read_elements(input, {stored.data_begin + target.stored.begin, target.tensor.type},
                    target.tensor, file);
    }
    for (const Target& target : targets) {
      const BorrowedContainer& borrowed = target.entry.borrowed_;
      if (target.fresh) borrowed.exchange(borrowed.container, target.fresh.get());
    }
  }

 private:
  struct Target {
    const NamedTensor& entry;
    const StoredTensor& stored;
    ErasedTensor tensor;
    std::shared_ptr<void> fresh{};
  };

  static void check_savable(const std::string& name, const ErasedTensor& tensor,
                            const FileCall& file) {
    if (name == kMetadataKey) file.fail("the name ", in_quotes(name), " is reserved");
    if (!is_utf8(name)) file.fail("the name ", in_quotes(name), " is not UTF-8");
    if (!tensor.has_shape) file.fail<ShapeError>(in_quotes(name), " has no shape or values yet");
  }

  static void check_writable(const NamedTensor& entry, const ErasedTensor& tensor,
                             const FileCall& file) {
    const ByteView& view = tensor.view;
    if (!tensor.writable) {
      file.fail("cannot load ", in_quotes(entry.name_), " into const elements or a temporary");
    }
    if (!tensor.has_shape && entry.borrowed_.make == nullptr) {
      file.fail<ShapeError>(in_quotes(entry.name_), " has no shape, and cannot be given one");
    }
    if (view.size() > 0 && repeats_an_element(view.rank, view.extent, view.stride)) {
      file.fail<ShapeError>("the strides of ", in_quotes(entry.name_), " repeat an element");
    }
  }

  static Target checked_target(const NamedTensor& entry, const StoredTensors& tensors,
                               const FileCall& file) {
    const ErasedTensor tensor = entry.tensor();
    check_writable(entry, tensor, file);
    const std::string name = in_quotes(entry.name_);
    const auto found = tensors.find(entry.name_);
    if (found == tensors.end()) fail_for_missing(entry.name_, tensors, file);
    const StoredTensor& stored = found->second;
    const StoredTypeInfo& type = info_of(tensor.type);
    if (stored.type != type.in_safetensors) {
      file.fail(name, " has type ", in_quotes(stored.type), " in the file, and the tensor has ",
                in_quotes(type.in_safetensors), " (", type.name, ")");
    }
    if (tensor.has_shape && stored.shape.extents != tensor.shape().extents) {
      file.fail(name, " has shape ", stored.shape, " in the file, and the tensor has ",
                tensor.shape());
    }
    if (stored.shape.rank() != tensor.view.rank) {
      file.fail(name, " has shape ", stored.shape, " in the file, and the container has rank ",
                tensor.view.rank);
    }
    return {entry, stored, tensor};
  }

  static void prepare(Target& target, const Call& call) {
    if (!target.tensor.has_shape) {
      FreshContainer fresh = target.entry.borrowed_.make(target.stored.shape, call.caller);
      target.tensor = fresh.tensor;
      target.fresh = std::move(fresh.container);
    }
    target.tensor.packer->wait(target.tensor.stream, call);
  }
};

}  // namespace detail

/// Saves tensors under their names in the safetensors format, atomically.
inline void save_checkpoint(const std::string& path, const std::vector<NamedTensor>& tensors,
                            SourceLocation caller = SourceLocation::current()) {
  const detail::FileCall file{{"save_checkpoint", caller}, path};
  const detail::WholeFile whole(file);
  detail::Checkpoint::save(tensors, file);
}

/// Fills each tensor from the one of its name in a safetensors file, whose type and shape must be
/// the same. A container with no shape takes the file's. All is checked before anything is written.
inline void load_checkpoint(const std::string& path, const std::vector<NamedTensor>& tensors,
                            SourceLocation caller = SourceLocation::current()) {
  const detail::FileCall file{{"load_checkpoint", caller}, path};
  const detail::WholeFile whole(file);
  detail::Checkpoint::load(tensors, file);
}

}  // namespace gnomon
