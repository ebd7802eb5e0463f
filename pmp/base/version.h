#pragma once

#define PMP_VERSION "0.1.0"
