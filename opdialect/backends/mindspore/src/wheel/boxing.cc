// Values as MindSpore holds them, and back.
#include "wheel/wheel.h"

namespace opdialect {
namespace {

struct DtypeTable {
  DtypeTable() {
    using namespace mindspore;
    for (TypeId type :
         {kNumberTypeBool, kNumberTypeInt4, kNumberTypeInt8, kNumberTypeInt16, kNumberTypeInt32,
          kNumberTypeInt64, kNumberTypeUInt8, kNumberTypeUInt16, kNumberTypeUInt32,
          kNumberTypeUInt64, kNumberTypeFloat16, kNumberTypeBFloat16, kNumberTypeFloat32,
          kNumberTypeFloat64, kNumberTypeComplex64, kNumberTypeComplex128, kObjectTypeString}) {
      add(type);
    }
  }

  void add(TypeId type) {
    names.resize(std::max<size_t>(names.size(), type + 1), Text("undefined"));
    const std::string name = mindspore::TypeIdToString(type, true);
    names[type] = arena.text(name.data(), name.size());
    types.emplace(view(names[type]), type);
  }

  Arena arena;
  std::vector<Value> names;
  std::unordered_map<std::string_view, TypeId> types;
};

const DtypeTable& dtype_table() {
  static const DtypeTable* table = new DtypeTable;
  return *table;
}

template <class T>
struct Unboxed {
  static T from(const ValuePtr& boxed) {
    return std::static_pointer_cast<typename T::element_type>(boxed);
  }
};

template <class T>
struct Unboxed<std::optional<T>> {
  static std::optional<T> from(const ValuePtr& boxed) {
    return boxed ? std::optional<T>(Unboxed<T>::from(boxed)) : std::nullopt;
  }
};

template <>
struct Unboxed<int64_t> {
  static int64_t from(const ValuePtr& boxed) { return mindspore::GetValue<int64_t>(boxed); }
};

template <>
struct Unboxed<Shape> {
  static Shape from(const ValuePtr& boxed) { return mindspore::GetValue<Shape>(boxed); }
};

}  // namespace

Value dtype_name(TypeId type) {
  const std::vector<Value>& names = dtype_table().names;
  return static_cast<size_t>(type) < names.size() ? names[type] : Text("undefined");
}

TypeId type_id(Value dtype) {
  const auto& types = dtype_table().types;
  const auto found = types.find(view(dtype));
  return found == types.end() ? mindspore::kTypeUnknown : found->second;
}

ShapeVector shape_vector(Value shape) {
  if (!shape.known()) return {-2};
  ShapeVector sizes(shape.length);
  const auto spelled = [](Value size) { return size.known() ? size.integer : -1; };
  std::transform(shape.begin(), shape.end(), sizes.begin(), spelled);
  return sizes;
}

ValuePtr box_constant(Value value) {
  switch (value.tag) {
    case Tag::Bool: return std::make_shared<mindspore::BoolImm>(value.integer);
    case Tag::Int: return std::make_shared<mindspore::Int64Imm>(value.integer);
    case Tag::Float: {
      auto boxed = std::make_shared<mindspore::FP32Imm>(static_cast<float>(value.real));
      boxed->set_prim_value(value.real);
      return boxed;
    }
    case Tag::Text: return std::make_shared<mindspore::StringImm>(std::string(view(value)));
    case Tag::List: break;
    default: return mindspore::kNone;
  }
  mindspore::ValuePtrList items;
  std::transform(value.begin(), value.end(), std::back_inserter(items), box_constant);
  return std::make_shared<mindspore::ValueTuple>(std::move(items));
}

Value unbox_constant(const ValuePtr& boxed, Arena& arena) {
  using namespace mindspore;
  if (auto flag = boxed->cast_ptr<BoolImm>()) return opdialect::Bool(flag->value());
  if (auto number = boxed->cast_ptr<Int64Imm>()) return opdialect::Int(number->value());
  if (auto number = boxed->cast_ptr<UInt64Imm>()) return opdialect::Int(number->value());
  if (auto real = boxed->cast_ptr<FP32Imm>()) {
    const bool is_exact = static_cast<float>(real->prim_value()) == real->value();
    return opdialect::Float(is_exact ? real->prim_value() : real->value());
  }
  if (auto text = boxed->cast_ptr<StringImm>()) {
    return arena.text(text->value().data(), text->value().size());
  }
  auto sequence = boxed->cast_ptr<ValueSequence>();
  if (!sequence) return opdialect::None;
  auto items = arena.values(sequence->size());
  for (size_t i = 0; i < sequence->size(); ++i) items[i] = unbox_constant((*sequence)[i], arena);
  return opdialect::List(items, sequence->size());
}

TensorPtr scalar_tensor(Value scalar, TypeId type) {
  using namespace mindspore;
  const TypeId source = scalar.is(Tag::Float) ? kNumberTypeFloat64 : kNumberTypeInt64;
  return tensor::from_buffer(type, {}, &scalar.integer, source);
}

template <class Parameter>
Parameter unbox(const ValuePtr& boxed) {
  return Unboxed<Parameter>::from(boxed);
}

#define OPDIALECT_UNBOX(Parameter)           \
  template Parameter unbox(const ValuePtr&); \
  template std::optional<Parameter> unbox(const ValuePtr&)

OPDIALECT_UNBOX(TensorPtr);
OPDIALECT_UNBOX(mindspore::BoolImmPtr);
OPDIALECT_UNBOX(mindspore::FP32ImmPtr);
OPDIALECT_UNBOX(mindspore::Int64ImmPtr);
OPDIALECT_UNBOX(mindspore::ScalarPtr);
OPDIALECT_UNBOX(mindspore::StringImmPtr);
OPDIALECT_UNBOX(mindspore::ValueTuplePtr);
OPDIALECT_UNBOX(int64_t);
OPDIALECT_UNBOX(Shape);

void collect(TensorPtrs& outputs, const TensorPtr& result) { outputs.push_back(result); }

void collect(TensorPtrs& outputs, const TensorPtrs& results) {
  outputs.insert(outputs.end(), results.begin(), results.end());
}

}  // namespace opdialect
