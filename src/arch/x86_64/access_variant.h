#include "arch/access_variant.h"
