// What a package tells its host when it is imported: the steps of each stub, and its functors.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "opdialect/rule.h"
#include "opdialect/tables.h"

namespace opdialect {

using Positions = std::vector<size_t>;

// A function of any type, with the adaptor that knows the type.
template <class... Operands>
struct Erased {
  void (*adaptor)(void (*function)(), Operands...) = nullptr;
  void (*function)() = nullptr;

  explicit operator bool() const { return adaptor != nullptr; }
  void operator()(Operands... operands) const { adaptor(function, operands...); }
};

class Allocator;
struct Call;  // Defined by a host that has operators of its own.
using Kernel = Erased<const Value*, Allocator&>;
using Builtin = Erased<Call&>;

// How the host takes an argument from its caller.
struct Argument {
  const char* name;
  const char* handler = nullptr;
  KindFacts kind{};
  int depth = 0;
  bool optional = false;
  Value casts;
  bool contiguous = false;
  bool written = false;
};

// What the core does with converted arguments, before the shape rule.
struct Step {
  enum class Action { Promote, CheckDtypes, CheckRanks, CheckChoices, CheckMinimum, CheckMaximum };

  Action action;
  Positions arguments;  // A check has one.
  Value limit;          // What a check allows.
};

struct Result {
  int depth;
  bool optional;
  int inplace = -1;  // The position of the argument that it is.
};

// Each method is the `pyboost` operation of its name. Arguments go by position.
class Stub {
 public:
  Stub(const char* name, const char* class_name) : name(name), class_name(class_name) {}

  size_t argument(const char* keyword);
  void handle(size_t argument, const char* handler);
  void convert(size_t argument, Kind kind, int depth, bool optional, Values casts);
  void check_dtypes(size_t argument, Values dtypes);
  void check_ranks(size_t argument, Values ranks);
  void check_choices(size_t argument, Values choices);
  void check_minimum(size_t argument, Value minimum);
  void check_maximum(size_t argument, Value maximum);
  void contiguous(size_t argument);
  void promote(std::initializer_list<size_t> group);
  void calc(ShapeRule rule);
  void dispatch(Builtin function);
  void dispatch(Kernel function);
  void dispatch_collective();
  void dispatch_body();
  void record_view(size_t argument);
  void record_write(size_t argument);
  void record_no_gradient();
  void returns(std::initializer_list<Result> results);

  const char* name;
  const char* class_name;
  std::vector<Argument> arguments;
  std::vector<Step> steps;  // In the order of the IR.
  std::vector<Result> results;
  ShapeRule rule = nullptr;
  Builtin builtin;
  Kernel kernel;
  int view = -1;
  bool writes = false;
  bool collective = false;
  bool runs_body = false;  // The host calls the operators of its body, in place of a kernel.
  bool differentiable = true;

 private:
  Arena constants_;
};

enum class Input { Shape, Shapes, Int, Ints, IntLists };

struct Form {
  Base base;
  int depth;
  bool optional;
};

struct Functor {
  struct Port {
    const char* name;
    Input kind;
  };
  struct Parameter {
    const char* name;
    Form form;
    Value value;  // Unknown without a default.
  };

  const char* name;
  ShapeRule rule;
  std::vector<Port> inputs;
  std::vector<Parameter> parameters;
  std::vector<int> output_depths;  // One output of depth 2 is a varying number of them.
};

struct Package {
  std::deque<Stub> stubs;
  std::deque<Functor> functors;
  Arena constants;

  void add(const char* name, const char* class_name, void (*describe)(Stub&));
};

// The package's registration code defines this.
void register_package(Package& package);

}  // namespace opdialect
