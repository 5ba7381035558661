package api

import "time"

// User is a person with credentials of their own.
type User struct {
	Name      string    `json:"name"`
	Role      string    `json:"role" enum:"viewer,syncer,operator"`
	HasToken  bool      `json:"has_token"`
	CreatedAt time.Time `json:"created_at"`
	Password  string    `json:"password,omitempty" doc:"Only in the reply to the request for which Waybill made it up."`
	Token     string    `json:"token,omitempty" doc:"Only in the reply to the request that issued it."`
}

// NewUser is a request to add a user.
type NewUser struct {
	Name string `json:"name"`
	UserRole
	UserPassword
}

// UserRole is the role that a user is to have.
type UserRole struct {
	Role string `json:"role" doc:"viewer, syncer or operator."`
}

// UserPassword is the password that a user is to have.
type UserPassword struct {
	Password *string `json:"password,omitempty" doc:"Leave it out to have Waybill make one up."`
}
