// Runs a user's kernel in eager mode, in order with MindSpore's own kernels.
#include "wheel.h"

namespace opdialect {
namespace {

// Past this many elements a kernel is worth handing to the backend thread.
constexpr size_t kInlineElements = 16384;

using mindspore::device::DeviceType;

size_t byte_count(const TensorPtr& tensor) {
  return tensor->DataSize() * mindspore::abstract::TypeIdSize(tensor->data_type());
}

// What a launch needs, on whichever thread it happens.
struct Launch : Allocator {
  Launch(Frame& frame, std::vector<Slot>& slots) : frame(frame), slots(&slots) {}

  void run() {
    for (const Slot& slot : *slots) {
      if (slot.tensor) slot.value->data = address_of(slot.tensor);
    }
    for (const auto& [copy, source] : copies) {
      if (const size_t bytes = byte_count(copy))
        std::memcpy(address_of(copy), address_of(source), bytes);
    }
    frame.call_kernel(*this);
    for (const auto& [contiguous, view] : scatters) scatter(contiguous, view);
  }

  void allocate(TensorValue& result, const Shape& shape) override {
    result.shape = frame.rule.shape(shape.data(), shape.size());
    TensorPtr& tensor = (*slots)[result.slot].tensor;
    tensor = cpu_tensor(type_id(result.dtype), shape);
    result.data = address_of(tensor);
  }

  Frame& frame;
  std::vector<Slot>* slots;
  std::vector<std::pair<TensorPtr, TensorPtr>> copies;    // Each is filled from its source first.
  std::vector<std::pair<TensorPtr, TensorPtr>> scatters;  // Each goes back to its view afterwards.
};

class Runner : public ms::pynative::PyboostRunner {
 public:
  Runner(const opdialect::Call& call, Launch launch)
      : PyboostRunner(call.entry.stub.name), call_(call), launch_(std::move(launch)) {
    launch_.slots = &call_.slots;
  }

  void LaunchKernel() override {
    naming(call_.entry.stub.name, [&] { launch_.run(); });
  }

 protected:
  // The stock runner passes the kernel on to the launch queue, where the CPU kernels of the
  // backend queue overtake it.
  void _DispatchLaunchTask() override { LaunchKernel(); }

 private:
  opdialect::Call call_;
  Launch launch_;
};

class Launcher {
 public:
  explicit Launcher(Call& call)
      : call_(call), frame_(*call.frame), inputs_(call.slots.size()), launch_(frame_, call.slots) {}

  void run() {
    is_inline_ = can_run_inline();
    const bool recording = call_.requires_grad && frame_.stub.differentiable;
    const bool is_watched = recording || (call_.requires_grad && overwrites_a_recorded_value());
    TensorPtrs differentiated;
    if (is_watched) {
      for_tensors(frame_.arguments(),
                  [&](TensorValue& value) { differentiated.push_back(tensor(value)); });
    }
    TensorPtrs saved = differentiated;
    if (frame_.stub.writes) redirect_writes(is_watched ? &saved : nullptr);
    frame_.for_fresh_results([&](TensorValue& value) {
      value.slot = call_.slots.size();
      const bool is_sized = is_static(value.shape);
      call_.slots.push_back({&value, is_sized ? new_tensor(value) : nullptr});
    });
    is_inline_ ? launch_.run() : enqueue();
    frame_.for_fresh_results([&](TensorValue& value) {
      if (!tensor(value))
        refuse("the kernel must call allocate() on a result whose size it decides");
    });
    if (recording) record_call(std::move(saved), differentiated);
    write_back(is_watched);
  }

 private:
  TensorPtr& tensor(const TensorValue& value) { return call_.slots[value.slot].tensor; }

  // Autograd must learn that the old value is gone, even if no gradient flows through the new one.
  bool overwrites_a_recorded_value() const {
    bool any = false;
    frame_.for_arguments([&](const Argument& argument, const TensorValue& value) {
      const TensorPtr& target = call_.slots[value.slot].target;
      any |= argument.written && target && target->HasAutoGrad();
    });
    return any;
  }

  bool can_run_inline() {
    size_t elements = 0;
    bool is_sized = true;
    frame_.for_fresh_results([&](const TensorValue& value) {
      is_sized &= is_static(value.shape);
      if (is_sized) elements += checked_size(value);
    });
    for (const Slot& slot : call_.slots) {
      if (slot.tensor->device_type() == DeviceType::kMeta)
        refuse("a kernel needs data, got a meta tensor");
      if (!slot.tensor->device_address()) refuse("a tensor has no data yet; call its init_data()");
      elements += slot.tensor->DataSize();
    }
    if (!is_sized) {
      wait_for_kernels();
    } else if (elements > kInlineElements || !are_kernels_idle()) {
      return false;
    }
    call_.ran_directly = is_sized;
    for (const Slot& slot : call_.slots) {
      // A tensor that was only declared gets its memory when it is first read.
      if (!slot.tensor->device_address()->GetDevicePtr()) slot.tensor->data_c();
    }
    return true;
  }

  static size_t checked_size(const TensorValue& value) {
    int64_t bytes = 16;
    for (Value size : value.shape) {
      if (__builtin_mul_overflow(bytes, size.integer, &bytes)) {
        refuse("a result of shape " + repr(value.shape) + " is too large");
      }
    }
    return bytes / 16;
  }

  TensorPtr new_tensor(const TensorValue& like) {
    const TypeId type = type_id(like.dtype);
    const Shape shape = shape_vector(like.shape);
    if (is_inline_) return cpu_tensor(type, shape);
    return outputs_.emplace_back(mindspore::tensor::from_spec(type, shape, DeviceType::kNone))
        .tensor();
  }

  TensorPtr copy_of(const TensorValue& value) {
    return launch_.copies.emplace_back(new_tensor(value), tensor(value)).first;
  }

  // Under autograd a kernel writes to a copy, and a second copy keeps the old value for backward.
  void redirect_writes(TensorPtrs* saved) {
    size_t position = 0;
    frame_.for_arguments([&](const Argument& argument, TensorValue& value) {
      if (argument.written) redirect_write(argument, value, saved ? &(*saved)[position] : nullptr);
      ++position;
    });
  }

  void redirect_write(const Argument& argument, TensorValue& value, TensorPtr* saved) {
    const std::string name = named(argument);
    if (value.scalar.known()) refuse(name + " is written in place, so it must be a tensor");
    written_.push_back(&value);
    const TensorPtr target = call_.slots[value.slot].target;
    if (!saved) {
      if (target != tensor(value)) launch_.scatters.emplace_back(tensor(value), target);
      return;
    }
    if (target->storage_info()) refuse("no gradient flows through a write to the view " + name);
    *saved = copy_of(value);
    tensor(value) = copy_of(value);
  }

  void enqueue() {
    std::vector<ms::Tensor> inputs;
    for (const auto& [copy, source] : launch_.copies) inputs.emplace_back(source);
    for (size_t at = 0; at < inputs_; ++at) {
      if (const TensorPtr& input = call_.slots[at].tensor; input->device_address())
        inputs.emplace_back(input);
    }
    OperatorScope scope(call_);
    std::make_shared<Runner>(call_, std::move(launch_))->Run(inputs, outputs_);
  }

  // The node's outputs are the results, and then every written argument.
  void record_call(TensorPtrs saved, const TensorPtrs& differentiated) {
    std::vector<TensorValue*> produced;
    frame_.for_fresh_results([&](TensorValue& value) { produced.push_back(&value); });
    produced.insert(produced.end(), written_.begin(), written_.end());
    TensorPtrs outputs;
    for (const TensorValue* value : produced) outputs.push_back(tensor(*value));
    saved.insert(saved.end(), outputs.begin(), outputs.end());
    record(call_, saved, differentiated, outputs);
  }

  void write_back(bool is_watched) {
    for (const TensorValue* value : written_) {
      const TensorPtr target = call_.slots[value->slot].target;
      if (is_watched) {
        OperatorScope scope(call_);
        pyboost::inplace_copy(target, tensor(*value), std::make_shared<mindspore::BoolImm>(false));
      } else {
        target->BumpVersion();
      }
      tensor(*value) = target;
    }
  }

  Call& call_;
  Frame& frame_;
  const size_t inputs_;
  Launch launch_;
  bool is_inline_ = false;
  std::vector<ms::Tensor> outputs_;
  std::vector<TensorValue*> written_;
};

}  // namespace

bool are_kernels_idle() {
  static const auto& pipeline = mindspore::runtime::Pipeline::Get();
  return pipeline.backend_stage()->Empty() && pipeline.launch_stage()->Empty();
}

void wait_for_kernels() {
  mindspore::GilReleaseWithCheck no_gil;
  mindspore::runtime::Pipeline::Get().WaitBackend();
}

void launch_kernel(Call& call) { Launcher(call).run(); }

}  // namespace opdialect
