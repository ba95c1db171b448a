// RUN: opdialect-opt %s --allow-unregistered-dialect --verify-diagnostics

irdl.dialect @toy { irdl.operation @known }

%0 = "elsewhere.anything"() : () -> tensor<2xf32>
// expected-error @below {{unknown operation 'ms.rellu'; did you mean 'ms.relu'?}}
%1 = "ms.rellu"(%0) : (tensor<2xf32>) -> tensor<2xf32>
// expected-error @below {{unknown operation 'toy.unknown'}}
"toy.unknown"() : () -> ()
