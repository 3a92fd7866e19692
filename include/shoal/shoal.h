// All of Shoal's C++ API. docs/library.md is its guide.
#pragma once

#include "shoal/auc.h"
#include "shoal/client.h"
#include "shoal/estimator.h"
#include "shoal/hooks.h"
#include "shoal/model_server.h"
#include "shoal/reader.h"
#include "shoal/saved.h"
#include "shoal/tape.h"
#include "shoal/test_cluster.h"
#include "shoal/worker.h"
