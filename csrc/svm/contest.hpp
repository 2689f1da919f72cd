// Labels for many rows, from a part of the kernel values. A class that beats every rival has won,
// whatever the other pairs decide, and its own pairs use only some of the support vectors. So a row
// meets those of its likeliest class, then the further ones of the rival that beat that class, and
// so on. No value is computed twice, and the guesses affect only the time.
#pragma once

#include <vector>

#include "svm/expansion.hpp"
#include "svm/machine.hpp"

namespace widemargin {

// Whether a row's kernel values cost far more than guessing and judging.
bool suits_contest(const ModelView& model, const Encoding& encoding);

// The support vectors class by class, with those that face the same rivals together.
std::vector<Index> order_by_rivals(const ModelView& model);

// Sets the labels of rows that have a sure winner. The others go to `consume` with all their
// values. False, with nothing done, if the rows are too few or too little would be spared.
bool label_by_contest(const ModelView& model, const Expansion<float>& expansion, const Matrix& data,
                      Index* labels, Workers& workers, const DecisionConsumer& consume);

}  // namespace widemargin
