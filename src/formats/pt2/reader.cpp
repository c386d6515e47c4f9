#include "formats/pt2/reader.h"

#include <algorithm>
#include <set>

#include "formats/pt2/archive.h"
#include "formats/pt2/guards.h"
#include "formats/pt2/translate.h"
#include "ops/build.h"
#include "ops/control.h"
#include "ops/folding.h"

namespace sprat::pt2 {
namespace {

// One reading of the program, in which the stored tensors in `states` are states and the others constants.
class ProgramReader {
 public:
  ProgramReader(const Archive& archive, const std::set<std::string>& states)
      : archive_(archive), program_(archive.program()), states_(states), symbols_(program_) {}

  std::shared_ptr<Graph> read(const ReadOptions& options, Notes& notes) {
    add_user_inputs(options, notes);
    add_stored_tensors();
    const std::vector<Variable*> outputs = translate_all(options);
    apply_declared_writes(outputs);
    add_user_outputs(outputs);
    for (size_t i = 0; i < graph_->states().size(); ++i) {
      graph_->set_next_state(i, stored_.at(graph_->states()[i].name)->read(builder_));
    }
    note_written_inputs(notes);
    graph_->remove_dead_nodes();
    return graph_;
  }

  std::set<std::string> written_tensors() const {
    std::set<std::string> names;
    for (const auto& [name, variable] : stored_) {
      if (variable->was_written()) names.insert(name);
    }
    return names;
  }

 private:
  bool is_user_input(size_t index) const {
    return program_.input_roles[index].kind == PortRole::Kind::User && program_.graph.inputs[index].is_named();
  }

  Type input_type(const ExportedArgument& input) const {
    if (input.kind == ExportedArgument::Kind::Scalar) return {input.element};
    Type type = symbols_.type_of(program_.graph.tensor(input.text));
    type.validate();
    return type;
  }

  void add_user_inputs(const ReadOptions& options, Notes& notes) {
    std::vector<DeclaredInput> declared;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_user_input(i)) continue;
      const ExportedArgument& input = program_.graph.inputs[i];
      if (input.text.empty() || !port_names_.insert(input.text).second) {
        malformed("the input name '{}' is empty or used twice", input.text);
      }
      declared.push_back({{input.text}, input_type(input)});
    }
    const BoundInputs bound = declare_inputs(*graph_, declared, options, notes);
    symbols_.bind(bound.bindings);
    warn_of_guards(program_, symbols_, notes);
    for (size_t i = 0, next = 0; i < inputs_.size(); ++i) {
      if (is_user_input(i)) inputs_[i] = session_.hold(bound.values[next++]);
    }
  }

  void add_stored_tensors() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [kind, name] = program_.input_roles[i];
      if (kind != PortRole::Kind::Stored) continue;
      Variable*& variable = stored_[name];
      if (variable == nullptr) variable = session_.hold(stored_value(name));
      inputs_[i] = variable;
    }
  }

  Value* stored_value(const std::string& name) {
    if (!states_.contains(name)) return graph_->add_constant(archive_.tensor(name), name);
    if (const std::string* other = archive_.sharing_storage_with(name)) {
      unsupported("the model writes to '{}', which shares its memory with '{}'", name, *other);
    }
    return graph_->add_state({name, archive_.tensor(name)});
  }

  bool may_have_state() const {
    const auto is_refused_write = [](const Node* node) {
      return node->is<Opaque>() && node->origin().operation.ends_with('_');
    };
    return !written_tensors().empty() || std::ranges::any_of(graph_->nodes(), is_refused_write) ||
           std::ranges::count(program_.output_roles, PortRole::Kind::Stored, &PortRole::kind) > 0;
  }

  std::vector<Variable*> translate_all(const ReadOptions& options) {
    const auto throw_unsupported = [&] {
      session_.unsupported_nodes.throw_if_any(
          {}, session_.hint.empty()
                  ? "rewrite those lines, or call run_decompositions() on the exported program, which "
                    "replaces many rare operators by common ones"
                  : session_.hint);
    };
    std::vector<Variable*> outputs;
    try {
      outputs = translate(session_, builder_, program_.graph, inputs_);
    } catch (const Error&) {
      // What follows an unsupported node may fail only because of it.
      throw_unsupported();
      throw;
    }
    if (options.readable_part != nullptr && !session_.unsupported_nodes.empty() && !may_have_state()) {
      *options.readable_part = {.graphs = {graph_}, .source = Format::Pt2};
    }
    throw_unsupported();
    return outputs;
  }

  // After run_decompositions(), writes are outputs of the graph.
  void apply_declared_writes(const std::vector<Variable*>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [kind, name] = program_.output_roles[i];
      if (kind == PortRole::Kind::WrittenInput) written_inputs_.insert(name);
      if (kind != PortRole::Kind::Stored) continue;
      const auto target = stored_.find(name);
      if (target == stored_.end() || outputs[i] == nullptr) malformed("the update of '{}' is incomplete", name);
      // Other outputs may still need the old value.
      const Type type = target->second->read(builder_)->type();
      Value* next = build::cast(builder_, outputs[i]->read(builder_), type.element);
      target->second = session_.hold(next);
      target->second->write(builder_, build::broadcast(builder_, next, type.shape));
    }
  }

  void add_user_outputs(const std::vector<Variable*>& outputs) {
    const auto user_outputs = std::ranges::count(program_.output_roles, PortRole::Kind::User, &PortRole::kind);
    const bool has_keys = std::ssize(program_.output_keys) == user_outputs;
    for (size_t i = 0, place = 0; i < outputs.size(); ++i) {
      if (program_.output_roles[i].kind != PortRole::Kind::User) continue;
      const std::string key = has_keys ? program_.output_keys[place] : "";
      ++place;
      if (outputs[i] == nullptr) continue;
      const std::string& own_name = program_.graph.outputs[i].text;
      const std::string stem = own_name.empty() ? "output" : own_name;
      std::string name = stem;
      for (int copy = 1; !port_names_.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
      graph_->add_output({name, key}, outputs[i]->read(builder_));
    }
    if (graph_->output_ports().empty()) unsupported("the module returns no tensor");
  }

  void note_written_inputs(Notes& notes) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const std::string& name = program_.graph.inputs[i].text;
      if (!is_user_input(i) || !(inputs_[i]->was_written() || written_inputs_.contains(name))) continue;
      notes.warn(
          fmt::format("the module writes into its input '{}'; callers see that only if it is also returned", name));
    }
  }

  const Archive& archive_;
  const ExportedProgram& program_;
  const std::set<std::string>& states_;
  Symbols symbols_;
  Session session_ = {symbols_};
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  FoldingBuilder builder_{*graph_};
  std::vector<Variable*> inputs_ = std::vector<Variable*>(program_.graph.inputs.size());
  std::map<std::string, Variable*> stored_;
  std::set<std::string> port_names_;
  std::set<std::string> written_inputs_;
};

}  // namespace

Model read(const Bytes& file, const ReadOptions& options, Notes& notes) {
  const Archive archive(file);
  // Nothing declares which buffers are updated in place. Reading finds out, and must then start again, because their
  // first values have been folded into what followed.
  std::set<std::string> states;
  while (true) {
    ProgramReader reader(archive, states);
    std::shared_ptr<Graph> graph = reader.read(options, notes);
    const size_t known = states.size();
    states.merge(reader.written_tensors());
    if (states.size() == known) {
      return {{std::move(graph)}, Format::Pt2, "Exported by PyTorch " + archive.program().torch_version};
    }
  }
}

}  // namespace sprat::pt2
