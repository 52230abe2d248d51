<!-- For Humble, which has no error codes. Plans once a second, drives with crossnav, and recovers from any failure. -->
<root main_tree_to_execute="CrossnavToPose">
  <BehaviorTree ID="CrossnavToPose">
    <RecoveryNode name="DriveOrRecover" number_of_retries="6">
      <PipelineSequence name="PlanAndDrive">
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased"/>
        </RateController>
        <FollowPath server_name="crossnav/follow_path" server_timeout="1000" path="{path}"/>
      </PipelineSequence>
      <ReactiveFallback name="UnlessTheGoalChanges">
        <GoalUpdated/>
        <RoundRobin name="MildestFirst">
          <ClearEntireCostmap name="ForgetObstacles" service_name="global_costmap/clear_entirely_global_costmap"/>
          <Wait wait_duration="3"/>
          <BackUp backup_dist="0.25" backup_speed="0.1"/>
          <Spin spin_dist="1.57"/>
        </RoundRobin>
      </ReactiveFallback>
    </RecoveryNode>
  </BehaviorTree>
</root>
