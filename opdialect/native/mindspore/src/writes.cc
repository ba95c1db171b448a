// A pass over each graph that MindSpore has optimized, for the writes of this package's operators.
//
// Up to here a kernel's write is a pure primitive and then an `InplaceCopy` of its output, so that
// MindSpore can differentiate it. The pass refuses the writes that the graph would lose, and then
// has in_place.cc remove the copies.
#include "include/utils/custom_pass/custom_pass_plugin.h"
#include "uses.h"

namespace opdialect {
namespace {

// A callee orders what it does with a tensor itself.
bool keeps_order(const AnfNodePtr& user) {
  return only_passes_on(user) || ignores_the_data(user) || leaves_the_graph(user) ||
         takes_the_state(user);
}

// Whether it is a primitive of one of this package's operators that write.
bool is_writer(const AnfNodePtr& node) {
  const mindspore::PrimitivePtr primitive = mindspore::GetCNodePrimitive(node);
  return primitive && (writing_primitive(primitive->name()) || primitive->HasAttr(kStubAttribute));
}

struct Write {
  CNodePtr node;
  AnfNodePtr target;
  std::string operator_name;
  std::string argument;

  [[noreturn]] void refuse(const std::string& reason) const {
    throw OperatorError(operator_name, Refusal(argument + " is written in place, but " + reason));
  }
};

class WriteChecker : Uses {
 public:
  explicit WriteChecker(const mindspore::FuncGraphPtr& root) : Uses(root->manager()), root_(root) {}

  void run() const {
    std::vector<Write> writes;
    for (const AnfNodePtr& node : manager_->all_nodes()) collect_writes(node, writes);
    for (const Write& write : writes) check(write);
  }

 private:
  void collect_writes(const AnfNodePtr& node, std::vector<Write>& writes) const {
    const mindspore::PrimitivePtr primitive = mindspore::GetCNodePrimitive(node);
    if (!primitive) return;
    if (const WritingPrimitive* kernel = writing_primitive(primitive->name())) {
      for (const WrittenTensor& written : kernel->written) {
        const std::string argument = std::string("'") + written.argument + "'";
        for (const AnfNodePtr& copy : copies_of(node, written.output)) {
          writes.push_back({copy->cast<CNodePtr>(), input(copy, 1), kernel->name, argument});
        }
      }
    } else if (const ValuePtr name = primitive->GetAttr(kStubAttribute)) {
      for (size_t at : primitive->rw_write_input_indexes()) {
        writes.push_back({node->cast<CNodePtr>(), input(node, at + 1),
                          mindspore::GetValue<std::string>(name), "an argument"});
      }
    }
  }

  void check(const Write& write) const {
    const Places sources = aliases_.sources(write.target);
    for (const auto& [node, member] : sources) {
      if (node->isa<mindspore::ValueNode>()) {
        write.refuse("it is a constant of the graph; pass it as an argument or a Parameter");
      }
      if (write.node->func_graph() != root_ && is_copied_for_branches(node)) {
        write.refuse(
            "it is an argument that the graph copies for its loops and branches; make it a "
            "Parameter");
      }
      if (is_load(node) || (is_view(node) && !is_only_reader(node))) {
        write.refuse(
            "it is a view, and a graph would write only to a copy; pass the whole tensor, or call "
            "the operator outside the graph");
      }
    }
    for (const auto& [node, member] : aliases_.all(sources)) {
      for (const AnfNodePtr& user : users(node)) {
        if (keeps_order(user)) continue;
        write.refuse(
            "MindSpore did not order a read of it, by " + std::string(applied(user)) +
            ", against the write; make it a Parameter, and write to it and not to a view of it");
      }
    }
    check_earlier_views(write);
  }

  // MindSpore works on the caller's memory only if the graph's first block computes with it.
  bool is_copied_for_branches(const AnfNodePtr& node) const {
    if (!node->isa<mindspore::Parameter>() || node->func_graph() != root_) return false;
    const auto type = node->abstract()->cast<mindspore::abstract::AbstractRefPtr>();
    if (type && type->is_parameter()) return false;
    const NodeSet readers = users_through(node, shares_memory);
    return std::all_of(readers.begin(), readers.end(), [](const AnfNodePtr& reader) {
      return shares_memory(reader) || leaves_the_graph(reader);
    });
  }

  // Whether nothing but this view can see the tensor that it is a view of.
  bool is_only_reader(const AnfNodePtr& view) const {
    const auto passes_on = [&](const AnfNodePtr& node) {
      return is_load(node) || only_passes_on(node);
    };
    AnfNodePtr base = input(view, 1);
    if (is_load(base)) base = input(base, 1);
    for (const auto& [node, member] : aliases_.sources(base)) {
      if (!node->isa<mindspore::CNode>() || is_load(node)) return false;
      if (is_view(node) && !is_only_reader(node)) return false;
      if (!member.empty()) continue;
      for (const AnfNodePtr& user : users_through(node, passes_on)) {
        if (user != view && !passes_on(user)) return false;
      }
    }
    return true;
  }

  // A backward pass is exempt: it wants the values that the forward pass saw.
  void check_earlier_views(const Write& write) const {
    const NodeSet later = later_than(write.node);
    for (const AnfNodePtr& load : earlier_loads(write.node, later)) {
      for (const AnfNodePtr& view : users(load)) {
        if (!is_view(view) || is_for_gradient(view)) continue;
        for (const AnfNodePtr& user : users_through(view, shares_memory)) {
          if (!later.count(user) || is_for_gradient(user)) continue;
          write.refuse(
              "a view of it that was taken earlier would not show the write in a graph; "
              "take the view after the write");
        }
      }
    }
  }

  const mindspore::FuncGraphPtr root_;
};

struct Pass : mindspore::opt::Pass {
  bool Run(const mindspore::FuncGraphPtr& graph) override {
    const auto& nodes = graph->manager()->all_nodes();
    if (std::none_of(nodes.begin(), nodes.end(), is_writer)) return false;
    WriteChecker(graph).run();
    // Under an eager `grad`, MindSpore has yet to differentiate this graph.
    if (pynative::GradState::Get().RequiresGrad()) return false;
    write_in_place(graph);
    return true;
  }
};

struct Plugin : mindspore::opt::CustomPassPlugin {
  std::string GetPluginName() const override { return write_pass_name(); }
  std::vector<std::string> GetAvailablePassNames() const override { return {write_pass_name()}; }
  mindspore::opt::PassPtr CreatePass(const std::string&) const override {
    return std::make_shared<Pass>();
  }
};

}  // namespace

// Each package has its own copy of the runtime, and MindSpore tells their passes apart by name.
std::string write_pass_name() {
  return "opdialect_writes_" + std::to_string(reinterpret_cast<uintptr_t>(&write_pass_name));
}

}  // namespace opdialect

EXPORT_CUSTOM_PASS_PLUGIN(opdialect::Plugin)
