// RUN: opdialect-opt %s -t irdl --verify-diagnostics --split-input-file | filecheck %s

// These are mistakes whatever the target.
irdl.dialect @demo {
  irdl.operation @op {
    // expected-error @below {{the size of a region is at least 1 block, not -42}}
    %0 = irdl.region with size -42
    // expected-error @below {{'irdl.all_of' needs at least one constraint}}
    %1 = irdl.all_of()
  }
  irdl.type @box {
    // expected-error @below {{'irdl.region' belongs in an irdl.operation}}
    %0 = irdl.region
  }
}
// expected-error @below {{'irdl.any' belongs in an irdl.operation, irdl.type or irdl.attribute}}
%0 = irdl.any

// -----

irdl.dialect @demo {
  // expected-error @below {{the body of 'irdl.type' takes no arguments}}
  irdl.type @box {
  ^bb0(%0: !irdl.attribute):
    // expected-error @below {{'irdl.parameters' has 1 constraint and needs a name for each}}
    "irdl.parameters"(%0) <{names = []}> : (!irdl.attribute) -> ()
  }
}

// -----

// These we can use, but mlir-opt cannot.
// expected-error @below {{mlir-opt cannot load this: the name 'Demo' may hold only}}
irdl.dialect @Demo {
  irdl.type @box
  // expected-error @below {{as in 'add_relu'}}
  irdl.operation @AddRelu {
    %0 = irdl.base "!builtin.integer"
    %float = irdl.is f32
    // expected-error @below {{an alternative of irdl.any_of is irdl.is or irdl.parametric, not irdl.base}}
    %1 = irdl.any_of(%0, %float)
    %2 = irdl.parametric @box<>
    // expected-error @below {{two alternatives of irdl.any_of are 'Demo.box'}}
    %3 = irdl.any_of(%2, %2)
    // expected-error @below {{not '#shapecalc.sizes<"n">'}}
    %4 = irdl.is tensor<?xf32, #shapecalc.sizes<"n">>
    // expected-error @below {{'!llvm.ptr' is neither builtin nor defined in the exported IRDL}}
    %5 = irdl.base "!llvm.ptr"
    // expected-error @below {{the name 'x__y'}}
    irdl.operands(x__y: %0)
  }
}
// expected-error @below {{it has a dialect 'tosa' of its own}}
irdl.dialect @tosa
// expected-error @below {{the dialect's name '3d' starts with a digit}}
irdl.dialect @"3d"

// -----

irdl.dialect @demo {
  irdl.type @box
  irdl.operation @op {
    // CHECK-COUNT-2: irdl.base @demo::@box{{$}}
    %0 = irdl.base @box
    %1 = irdl.base "!demo.box" {ours = #shapecalc.literal<1>}
    // CHECK: irdl.parametric @demo::@box<>
    %2 = irdl.parametric @box<>
  }
}
