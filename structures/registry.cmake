# One line a structure or tuned variant. cmake/register.cmake describes the arguments.
