// A user's kernel as a primitive of MindSpore's graphs.
//
// Each distinct set of constant arguments gets a primitive of its own, which holds them exactly:
// MindSpore would round floats, and drops attributes on the way to a gradient. The primitive's
// first input holds the numbers that are no constants, and each further one is a tensor: MindSpore
// would not order it against a write to a member of a tuple. Its outputs are the results and then
// every written argument, so the primitive itself is pure.
#include "wheel/wheel.h"

namespace opdialect {
namespace {

namespace ops = mindspore::ops;
namespace kernels = mindspore::kernel;
using kernels::KernelTensor;
using Words = std::vector<int64_t>;

// The steps of an eager call, on as much as is known of the graph's tensors.
class GraphCall : public Frame {
 public:
  struct Input {
    ShapeVector shape;
    TypeId type;
    void* data;
  };

  GraphCall(const Stub& stub, const Words& words, const double* numbers,
            const std::vector<Input>& inputs)
      : Frame(stub) {
    const int64_t* next = words.data();
    const Value decoded = decode(next, rule);
    for (size_t at = 0; at < decoded.length; ++at) {
      operands[at] = filled(decoded.items[at], stub.arguments[at].kind, numbers);
    }
    for_tensors(arguments(), [&](TensorValue& tensor) {
      const Input& input = inputs.at(tensor.slot);
      tensor.shape = rule.shape(input.shape.data(), input.shape.size());
      tensor.dtype = dtype_name(input.type);
      tensor.data = input.data;
    });
    check_attributes(stub, operands);
    promote_and_check(stub, operands);
    calc_results(stub, rule, operands);
    find_outputs();
  }

  std::vector<TensorValue*> outputs;

 private:
  // An unknown's code is that of `GraphNumber` in runtime/mindspore/forms.py.
  Value filled(Value value, Kind kind, const double* numbers) {
    if (value.is(Tag::List)) {
      for (const Value& item : value) const_cast<Value&>(item) = filled(item, kind, numbers);
    }
    if (value.known()) return value;
    if (!numbers) return Unknown;
    const double number = numbers[value.integer / 2 - 1];
    if (kind == Kind::Float || (kind == Kind::Number && value.integer % 2)) return Float(number);
    if (kind == Kind::Unsigned && number < 0) refuse("an unsigned argument is " + str(Int(number)));
    return kind == Kind::Bool ? Bool(number != 0) : Int(static_cast<int64_t>(number));
  }

  void find_outputs() {
    const auto add = [&](TensorValue& tensor) {
      if (!tensor.dtype.known()) refuse("a result's dtype depends on a dynamic shape or number");
      outputs.push_back(&tensor);
    };
    for (size_t at = 0; at < stub.results.size(); ++at) {
      const Value result = results().items[at];
      if (!result.known()) refuse("the number of results depends on a dynamic shape or number");
      if (stub.results[at].inplace < 0) for_tensors(result, add);
    }
    for (size_t at = 0; at < stub.arguments.size(); ++at) {
      if (stub.arguments[at].written) for_tensors(operands[at], add);
    }
  }
};

class Inference : public ops::OpFuncImpl {
 public:
  Inference(const Stub& stub, const Words& words) : stub_(stub), words_(words) {}

  ShapeArray InferShape(const mindspore::PrimitivePtr&,
                        const ops::InferInfoPtrList& infos) const override {
    ShapeArray shapes;
    for_outputs(infos, [&](TensorValue& t) { shapes.push_back(shape_vector(t.shape)); });
    return shapes;
  }

  std::vector<TypeId> InferType(const mindspore::PrimitivePtr&,
                                const ops::InferInfoPtrList& infos) const override {
    std::vector<TypeId> types;
    for_outputs(infos, [&](TensorValue& t) { types.push_back(type_id(t.dtype)); });
    return types;
  }

  bool GeneralInferRegistered() const override { return true; }
  std::set<int64_t> GetValueDependArgIndices() const override { return {0}; }

 private:
  void for_outputs(const ops::InferInfoPtrList& infos,
                   const std::function<void(TensorValue&)>& visit) const {
    std::vector<GraphCall::Input> inputs;
    for (size_t at = 1; at < infos.size(); ++at) {
      inputs.push_back({infos[at]->GetShape(), infos[at]->GetType()});
    }
    const auto numbers = infos[0]->GetArrayValue<double>();
    const bool has_numbers = numbers && !numbers->HasUnknownValue();
    naming(stub_.name, [&] {
      const double* known = has_numbers ? numbers->ToVector().data() : nullptr;
      GraphCall call(stub_, words_, known, inputs);
      const auto is_sized = [](const GraphCall::Input& input) {
        return !mindspore::IsDynamic(input.shape);
      };
      const bool all_known = has_numbers && std::all_of(inputs.begin(), inputs.end(), is_sized);
      for (TensorValue* output : call.outputs) {
        if (all_known && !is_static(output->shape)) {
          refuse("a result's size depends on the data, so it runs only in eager mode");
        }
        visit(*output);
      }
    });
  }

  const Stub& stub_;
  Words words_;
};

class GraphKernel : public kernels::NativeCpuKernelMod, Allocator {
 public:
  using Tensors = std::vector<KernelTensor*>;

  GraphKernel(const Stub& stub, const Words& words) : stub_(stub), words_(words) {}

  bool Init(const Tensors&, const Tensors&) override { return true; }

  // The checks are the definition's. A list of dtypes here would make MindSpore cast to fit it.
  std::vector<kernels::KernelAttr> GetOpSupport() override {
    return {kernels::KernelAttr().AddSkipCheckAttr(true)};
  }

  bool Launch(const Tensors& given, const Tensors&, const Tensors& outputs) override {
    std::vector<GraphCall::Input> inputs;
    for (size_t at = 1; at < given.size(); ++at) {
      inputs.push_back(
          {given[at]->GetShapeVector(), given[at]->dtype_id(), given[at]->device_ptr()});
    }
    naming(stub_.name, [&] {
      GraphCall call(stub_, words_, static_cast<const double*>(given[0]->device_ptr()), inputs);
      for (size_t at = 0; at < call.outputs.size(); ++at) {
        void* const memory = outputs.at(at)->device_ptr();
        void* const old = std::exchange(call.outputs[at]->data, memory);
        const size_t element = mindspore::abstract::TypeIdSize(outputs[at]->dtype_id());
        if (old) std::memcpy(memory, old, Tensor(call.outputs[at]).size() * element);
      }
      call_kernel(stub_, call.operands, *this);
    });
    return true;
  }

 private:
  const Stub& stub_;
  Words words_;
};

}  // namespace

void register_primitive(const std::string& name, const Stub& stub, const Words& words,
                        size_t tensors) {
  {
    // The registries have no lock, and MindSpore's threads read them.
    mindspore::GilReleaseWithCheck no_gil;
    mindspore::runtime::Pipeline::Get().WaitAll();
  }
  std::vector<ops::OpInputArg> inputs;
  std::unordered_map<std::string, size_t> positions;
  for (size_t at = 0; at <= tensors; ++at) {
    inputs.push_back({"input" + std::to_string(at), ops::DT_TENSOR, false, "", {}, false});
    positions[inputs.back().arg_name_] = at;
  }
  ops::AddOpDef(name, new ops::OpDef{name,
                                     inputs,
                                     {{"outputs", ops::DT_TUPLE_TENSOR, -1}},
                                     {},
                                     positions,
                                     *new Inference(stub, words),
                                     false,
                                     false,
                                     false});
  kernels::Factory<kernels::NativeCpuKernelMod>::Instance().Register(
      name, [&stub, words] { return std::make_shared<GraphKernel>(stub, words); });
}

}  // namespace opdialect
