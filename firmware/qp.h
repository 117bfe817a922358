// What other objects need to know of a QP.
#ifndef FIRMWARE_QP_H
#define FIRMWARE_QP_H
#include "object.h"

uint32_t qp_service(const struct object *object);

// Gives a function's UD and raw QPs the addresses and rights that it has now.
void qp_follow_function(uint32_t number);

#endif
